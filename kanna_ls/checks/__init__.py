"""Running `verify=` and judging its result, for runs, loops, trials and follow-ups alike."""
