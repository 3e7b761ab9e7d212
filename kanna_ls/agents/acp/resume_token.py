"""The token that resumes a session, with what the agent does not remember for us."""

import json
from typing import Self

from attrs import asdict, field, frozen

from kanna_ls.agents.interface import SessionLost


@frozen
class ResumeToken:
    # Empty until a prompt has been sent, since some agents save nothing before that.
    session: str = ""
    # What the next prompt must open with: a recap, or the summary of a compaction.
    past: str = ""
    # A digest of the skills that the session has been told of.
    roster: str = ""
    # The session's totals so far, from which a turn's own share is worked out.
    cost: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    # Sessions that compactions have left behind, to be deleted with this one.
    earlier: list[str] = field(factory=list)
    # How many we have sent to all those. With more than that, one was also used elsewhere.
    prompts: int = 0

    @classmethod
    def of(cls, token: str) -> Self:
        try:
            return cls(**json.loads(token))
        except (ValueError, TypeError) as error:
            raise SessionLost("The session is another agent's.") from error

    @property
    def sessions(self) -> list[str]:
        return [*self.earlier, self.session] if self.session else self.earlier

    @property
    def token(self) -> str:
        return json.dumps(asdict(self))
