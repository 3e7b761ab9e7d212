"""Coding agents behind one interface: `provider.py`, `session.py` and `interface.py`."""
