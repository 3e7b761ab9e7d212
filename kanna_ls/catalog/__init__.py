"""Skills and commands on disk: scan, watch, expand."""
