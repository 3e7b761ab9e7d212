"""Text to commands, schedules and words. Nothing here does I/O, and time is an argument."""
