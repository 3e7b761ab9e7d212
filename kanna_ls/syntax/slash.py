"""The `/name` that may open a message."""

import re

from kanna_ls.syntax.words import Word

# A paste can bring a byte-order mark or a zero-width space. `/usr/bin` is a path, not a name.
_SLASH_WORD = re.compile(r"[\s\ufeff\u200b]*+(/[^\s/]*+)(?!\S)")


def slash_word(text: str) -> Word | None:
    """The first word, slash included, if it is a slash with or without a name."""
    match = _SLASH_WORD.match(text)
    return Word(match[1], match.start(1)) if match else None


def slash_call(text: str) -> tuple[str, str] | None:
    """The name, without its slash, and the trimmed arguments."""
    word = slash_word(text)
    if word is None or word.text == "/":
        return None
    return word.text[1:], text[word.end :].strip()


def built_in(text: str) -> str | None:
    """The name of the built-in that the message is. `/clear now` is none."""
    name, arguments = slash_call(text) or ("", "")
    # `/CRON …` sent as a prompt would arm nothing, and nobody would notice.
    if name.lower() == "cron":
        return "cron"
    return name if name == "compact" or (name == "clear" and not arguments) else None
