"""What becomes of jobs and runs. All of it is pure: no store, and time is an argument."""
