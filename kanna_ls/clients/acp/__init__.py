"""`kanna-ls acp`: an agent of the Agent Client Protocol, and a client of the host."""
