"""What the user gets: cards, notices, pop-ups, findings and webhooks, and their wording."""
