"""Posting results and inbox items to the addresses that config.toml names."""
