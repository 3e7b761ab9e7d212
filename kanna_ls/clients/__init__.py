"""The clients that come with kanna-ls. Each speaks the protocol, as an editor does."""
