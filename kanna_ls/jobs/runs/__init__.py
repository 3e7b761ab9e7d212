"""Making runs of fires, and taking each run through its steps."""
