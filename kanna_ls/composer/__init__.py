"""Messages as a language: what is wrong, what fits, and what it means.

All is pure, and offsets are code points into `Document.text`. Keep a `Document` for as long as
its text stands, since it parses once, and build `Surroundings` anew for each question.

    diagnose(document, surroundings)          -> list[Diagnostic]
    complete(document, offset, surroundings)  -> list[Completion], best first, at most 100
    hover(document, offset, surroundings)     -> Hover | None, in Markdown
    inlay_hints(document, surroundings)       -> list[InlayHint]
    lasting_hints(document, surroundings)     -> list[InlayHint], with no time or state in them
    standing(document, jobs_of_the_file)      -> FileStanding
"""

from kanna_ls.composer.completion import complete
from kanna_ls.composer.diagnostics import Diagnostic, Fix, diagnose
from kanna_ls.composer.explain import Hover, InlayHint, hover, inlay_hints, lasting_hints
from kanna_ls.composer.offers import Completion
from kanna_ls.composer.surroundings import Surroundings
from kanna_ls.composer.wording import state_words
from kanna_ls.jobs.files.matching import FileStanding, Standing, standing
from kanna_ls.syntax.document import Document

__all__ = [
    "Completion",
    "Diagnostic",
    "Document",
    "FileStanding",
    "Fix",
    "Hover",
    "InlayHint",
    "Standing",
    "Surroundings",
    "complete",
    "diagnose",
    "hover",
    "inlay_hints",
    "lasting_hints",
    "standing",
    "state_words",
]
