"""The benchmark: `scripts/bench`. Each measure comes with its baseline, from the same run."""
