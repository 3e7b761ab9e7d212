"""A repository and turns that the test ends, for runs in the test's own process."""

from kanna_ls.chats.chats import Chats
from kanna_ls.chats.live_turn import LiveTurn
from kanna_ls.chats.turns import Turns
from kanna_ls.jobs.runs.usage_limits import UsageLimits
from kanna_ls.model.change import ChangeState
from kanna_ls.model.turn import Failure, FailureKind, Outcome, Permissions, Usage
from kanna_ls.projects.projects import Projects
from tests.changes.rig import COMMIT, INIT, shell
from tests.jobs.story import HOUR


class Scripted:
    usage_of_a_turn = Usage()

    def __init__(self, host, monkeypatch):
        self.host, self.turns = host, []
        self.project = host.folder / "project"
        self.project.mkdir()
        host.environment["ANTHROPIC_API_KEY"] = "dummy"
        self.user(f"{INIT}; touch first; {COMMIT}")
        self.connect()
        host.chat = host.container[Chats].add(
            str(self.project), "", "claude", None, Permissions.AUTO
        )
        monkeypatch.setattr(Turns, "can_continue", lambda *_: True)
        monkeypatch.setattr(Turns, "start", lambda _, *given: self._start(*given))

    def _start(self, request, message, _):
        self.turns.append(turn := LiveTurn(request, message))
        return turn

    def user(self, script):
        return shell(script, self.project, self.host.environment)

    def connect(self):
        self.host.container[Projects].record_environment(str(self.project), self.host.environment)

    async def restart(self, *, handed_over=False):
        await self.host.stop()
        self.turns.clear()
        await self.host.start(handed_over=handed_over)
        self.connect()

    async def next_turn(self):
        await self.host.until(lambda: self.turns)
        return self.turns.pop(0)

    def complete(self, turn, script=":"):
        folder = turn.request.workspace.folder if turn.request.workspace else self.project
        shell(script, folder, self.host.environment)
        turn.outcome.set_result(Outcome("completed", "done", self.usage_of_a_turn))

    def meet_limit(self, turn):
        limit = Failure(FailureKind.LIMIT, "limit", self.host.time + HOUR)
        turn.outcome.set_result(Outcome.failed(limit))

    def pass_limit(self):
        self.host.time += HOUR
        for wake in self.host.container[UsageLimits].waiting:
            wake.set()

    def open_changes(self, job):
        return self.host.store.changes.of_job(job.id, ChangeState.OPEN)
