"""A new repository on a forge, and what people do there. `conftest.py` has it as `site`."""

import json
import time
import urllib.error
import urllib.request
from uuid import uuid4

_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Site:
    """It is empty and public. `owner` and `writer` can write to it, and `stranger` cannot."""

    def __init__(self, server):
        self.server, self.name = server, f"r{uuid4().hex[:8]}"
        self.is_github = server.kind == "github"
        self.url = f"{server.url}/owner/{self.name}.git"
        self.token = server.tokens["owner"]
        self.env = {"FORGE_TOKEN": self.token}
        host = server.url.removeprefix("http://")
        self.config = f'[forges."{host}"]\nkind = "{server.kind}"\ntoken_env = "FORGE_TOKEN"\n'
        self._labels = set()
        self.call("POST", "/user/repos", {"name": self.name})
        rights = {"permission": "push" if self.is_github else "write"}
        self.call("PUT", "collaborators/writer", rights)

    def url_as(self, user="owner", owner="owner"):
        """A remote that a test can push to."""
        url = f"{self.server.url}/{owner}/{self.name}.git"
        return url.replace("//", f"//{user}:{self.server.tokens[user]}@")

    def call(self, method, path, body=None, user="owner"):
        """A path with no leading slash is under the repository's."""
        path = path if path.startswith("/") else f"/repos/owner/{self.name}/{path}"
        headers = {"Authorization": f"token {self.server.tokens[user]}"}
        request = urllib.request.Request(
            self.server.url + self.server.api + path,
            None if body is None else json.dumps(body).encode(),
            headers | {"Content-Type": "application/json"},
            method=method,
        )
        with _OPENER.open(request) as reply:
            return json.loads(reply.read().strip() or "null")

    def fork(self, user):
        self.call("POST", "forks", {}, user)
        return f"{self.server.url}/{user}/{self.name}.git"

    def pulls(self):
        return sorted(self.call("GET", "pulls?state=all"), key=lambda pull: pull["number"])

    def comments(self, number):
        return [each["body"] for each in self.call("GET", f"issues/{number}/comments")]

    def comment(self, number, text, user="owner"):
        self.call("POST", f"issues/{number}/comments", {"body": text}, user)

    def review(self, number, text, user="writer", *, approves=False, lines=()):
        event = ("APPROVE" if self.is_github else "APPROVED") if approves else "REQUEST_CHANGES"
        at = "line" if self.is_github else "new_position"
        comments = [{"path": path, at: line, "body": body} for path, line, body in lines]
        body = {"event": event, "body": text, "comments": comments}
        self.call("POST", f"pulls/{number}/reviews", body, user)

    def status(self, commit, state, name="tests", description=""):
        body = {"state": state, "context": name, "description": description}
        self.call("POST", f"statuses/{commit}", body)

    def issue(self, title, body, user="owner", label=None):
        number = self.call("POST", "issues", {"title": title, "body": body}, user)["number"]
        if label:
            self.label(number, label)
        return number

    def label(self, number, *names, user="owner"):
        for name in set(names) - self._labels:
            self.call("POST", "labels", {"name": name, "color": "00aabb"})
            self._labels.add(name)
        self.call("PUT", f"issues/{number}/labels", {"labels": names}, user)

    def close(self, number):
        self.call("PATCH", f"issues/{number}", {"state": "closed"})

    def merge(self, number):
        if self.is_github:
            return self.call("PUT", f"pulls/{number}/merge", {"merge_method": "squash"})
        for _ in range(600):
            try:
                return self.call("POST", f"pulls/{number}/merge", {"Do": "squash"})
            except urllib.error.HTTPError as error:
                if error.code != 405:  # Gitea is still testing the merge.
                    raise
                time.sleep(0.1)
        raise AssertionError("Gitea will not merge it")
