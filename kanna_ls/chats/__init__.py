"""Chats: queue, turns, transcript, questions, clear and compact. Tools are handed in."""
