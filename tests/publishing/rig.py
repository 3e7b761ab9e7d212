"""Jobs that leave changes, in a project that has a remote."""

from kanna_ls.jobs.results.inbox.service import Inbox
from kanna_ls.publishing.service import Publisher, Request

PLAIN = "add a file spawn @yearly worktree"
CHECKED = f"{PLAIN} verify='test -e new'"
UNATTENDED = f"{CHECKED} pr=draft"


class Rig:
    def __init__(self, host, scripted):
        self.host, self.scripted, self.user = host, scripted, scripted.user

    async def change(self, line, script="echo 1 > new"):
        self.job = await self.host.arm(line)
        return await self.again(script)

    async def again(self, script):
        run = self.host.jobs.run(self.job.id)
        self.scripted.complete(await self.scripted.next_turn(), script)
        await self.host.settle()
        return self.host.store.changes.find(self.host.store.runs.get(run.id).change_id)

    async def publish(self, change, **given):
        return await self.host.container[Publisher].publish(change.id, Request(True, **given))

    def now(self, change):
        return self.host.store.changes.get(change.id)

    def inbox(self):
        inbox = self.host.container[Inbox]
        return [inbox.word(item).text for item in inbox.items()]

    def branches(self, remote="origin"):
        lines = self.user(f"git ls-remote {remote} 'refs/heads/kanna/*'").splitlines()
        return {ref.removeprefix("refs/heads/"): tip for tip, ref in map(str.split, lines)}

    def remote(self, words):
        return self.user(f"git -C ../remote {words}")

    def push_as_colleague(self, branch, script, url="../remote"):
        self.user(
            f"git clone -q -b {branch} {url} ../other; cd ../other; {script}; git add -A;"
            " git -c user.name=C -c user.email=c@x commit -qm theirs; git push -q;"
            " cd ..; rm -rf other"
        )
