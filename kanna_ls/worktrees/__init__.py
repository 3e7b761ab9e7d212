"""The folders in which isolated runs work: their leases, their files and their dependencies."""
