"""Plain text as Markdown. Some editors show the source, so only what must be is escaped."""

import re

_CODE_OR_MARKUP = re.compile(
    r"""
    (?P<code> (?<![`\\]) ` [^`]+ ` (?!`) )
    | [\\`<\[|~] | & (?=[\w#]+;) | ^ [#>*+=-]
    | (?<=\S) \* | \* (?=\S)
    | (?<![^\W_]) _ | _ (?![^\W_])
    """,
    re.VERBOSE,
)


def literal(text: str) -> str:
    """Its line breaks stay, and so do the code spans in which cards name commands."""
    lines = (line.strip() for line in text.splitlines())
    return "  \n".join(
        _CODE_OR_MARKUP.sub(lambda m: m["code"] or f"\\{m[0]}", each) for each in lines
    )
