"""Messages as a language: what is wrong, what fits, and what it means.

All is pure, and offsets are code points into `Document.text`. Keep a `Document` for as long as
its text stands, since it parses once, and build `ComposerContext` anew for each question.

    diagnose(document, surroundings)          -> list[Diagnostic]
    complete(document, offset, surroundings)  -> list[Completion], best first, at most 100
    hover(document, offset, surroundings)     -> Hover | None, in Markdown
    inlay_hints(document, surroundings)       -> list[InlayHint]
    lasting_hints(document, surroundings)     -> list[InlayHint], with no time or state in them
    standing(document, jobs_of_the_file)      -> FileComparison
"""

from kanna_ls.composer.completion import complete
from kanna_ls.composer.completion_items import Completion
from kanna_ls.composer.context import ComposerContext
from kanna_ls.composer.diagnostics import Diagnostic, Fix, diagnose
from kanna_ls.composer.explain import Hover, InlayHint, hover, inlay_hints, lasting_hints
from kanna_ls.composer.messages import state_words
from kanna_ls.jobs.files.matching import BlockStatus, FileComparison, standing
from kanna_ls.syntax.document import Document

__all__ = [
    "BlockStatus",
    "Completion",
    "ComposerContext",
    "Diagnostic",
    "Document",
    "FileComparison",
    "Fix",
    "Hover",
    "InlayHint",
    "complete",
    "diagnose",
    "hover",
    "inlay_hints",
    "lasting_hints",
    "standing",
    "state_words",
]
