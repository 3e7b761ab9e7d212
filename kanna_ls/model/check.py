"""What a job's `verify=` has shown about its work."""

from enum import StrEnum

from attrs import frozen


class Verdict(StrEnum):
    # It passes, and with the base's judges too.
    VERIFIED = "verified"
    # It passes, but that may be no proof of the work.
    UNPROVEN = "unproven"
    FAILED = "failed"


# By whether the base passed, and whether the work does.
_HISTORY = {
    (False, True): "failed before, passes now",
    (True, True): "passes, as before",
    (None, True): "passes",
    (False, False): "failed before too",
    (True, False): "passed before, fails now",
    (None, False): "fails",
}


@frozen
class Baseline:
    """How a check does on the base."""

    passed: bool
    # The end of it.
    output: str
    # Why it failed, where the output does not say.
    hint: str | None = None


@frozen
class Check:
    """The result of checking some work."""

    verdict: Verdict
    # The end of what the command printed.
    output: str = ""
    # Whether the base passed. None: that is not known.
    before: bool | None = None
    # Sentences that name files: why it is unproven, or what may have made it fail.
    reasons: tuple[str, ...] = ()
    # The files that decide the check and that the work alters.
    judges: tuple[str, ...] = ()
    # The git tree that was checked. None in the user's checkout.
    tree: str | None = None
    round: int = 1

    @property
    def passed(self) -> bool:
        return self.verdict is not Verdict.FAILED

    @property
    def is_verified(self) -> bool:
        return self.verdict is Verdict.VERIFIED

    @property
    def label(self) -> str:
        return "verify failed" if self.verdict is Verdict.FAILED else self.verdict.value

    @property
    def text(self) -> str:
        """The verdict, and how the base did."""
        return f"{self.label.capitalize()}: {_HISTORY[self.before, self.passed]}."
