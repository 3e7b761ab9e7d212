"""Publishing a change: as a branch on a remote, and as a pull request on its forge."""
