"""Core types as the wire has them, a module for each subject."""
