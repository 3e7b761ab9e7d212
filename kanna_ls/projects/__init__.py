"""A project's identity, trust and environment."""
