"""The terminal commands. All but a few are clients of the protocol."""
