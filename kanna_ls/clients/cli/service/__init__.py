"""`kanna-ls service`: have the system start the host, so that jobs come back after a reboot."""
