"""The steps of a run. Each returns what happened, and `rules` decides what follows."""
