"""Coding agents behind one small interface: `interface.py`."""
