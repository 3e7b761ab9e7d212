"""What makes a fire: the clock, the lines of a script, or the end of the last run."""
