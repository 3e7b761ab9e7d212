"""Claude Code, which also serves OpenRouter and any other Anthropic-style API."""
