"""Diagnostics, completion, hover and inlay hints for messages.

All is pure, and offsets are code points into `Document.text`. Keep a `Document` for as long as
its text stands, since it parses once, and build `ComposerContext` anew for each question.
"""
