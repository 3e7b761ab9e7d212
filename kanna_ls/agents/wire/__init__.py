"""Talking to an agent over its standard input and output."""
