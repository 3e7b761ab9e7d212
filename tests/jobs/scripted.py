"""A repository and turns that the test ends, for runs in the test's own process."""

from kanna_ls.chats.chats import Chats
from kanna_ls.chats.live_turn import LiveTurn
from kanna_ls.chats.turns import Turns
from kanna_ls.jobs.runs.executor import RunServices
from kanna_ls.model.change import ChangeState
from kanna_ls.model.turn import Failure, FailureKind, Outcome, Permissions
from kanna_ls.projects.projects import Projects
from tests.changes.rig import COMMIT, INIT, shell
from tests.jobs.story import HOUR


class Scripted:
    def __init__(self, rooms, monkeypatch):
        self.rooms, self.turns = rooms, []
        self.project = rooms.folder / "project"
        self.project.mkdir()
        rooms.environment["ANTHROPIC_API_KEY"] = "dummy"
        self.user(f"{INIT}; touch first; {COMMIT}")
        self.connect()
        rooms.chat = rooms.parts[Chats].add(str(self.project), "", "claude", None, Permissions.AUTO)
        monkeypatch.setattr(Turns, "can_continue", lambda *_: True)
        monkeypatch.setattr(Turns, "start", lambda _, *given: self._start(*given))

    def _start(self, request, message, _):
        self.turns.append(turn := LiveTurn(request, message))
        return turn

    def user(self, script):
        return shell(script, self.project, self.rooms.environment)

    def connect(self):
        self.rooms.parts[Projects].record_environment(str(self.project), self.rooms.environment)

    async def restart(self, *, handed_over=False):
        await self.rooms.stop()
        self.turns.clear()
        await self.rooms.start(handed_over=handed_over)
        self.connect()

    async def next_turn(self):
        await self.rooms.until(lambda: self.turns)
        return self.turns.pop(0)

    def complete(self, turn, script=":"):
        folder = turn.request.workspace.folder if turn.request.workspace else self.project
        shell(script, folder, self.rooms.environment)
        turn.outcome.set_result(Outcome("completed", "done"))

    def meet_limit(self, turn):
        limit = Failure(FailureKind.LIMIT, "limit", self.rooms.time + HOUR)
        turn.outcome.set_result(Outcome.failed(limit))

    def pass_limit(self):
        self.rooms.time += HOUR
        for wake in self.rooms.parts[RunServices].usage_limits.waiting:
            wake.set()

    def open_changes(self, job):
        return self.rooms.store.changes.of_job(job.id, ChangeState.OPEN)
