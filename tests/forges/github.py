"""A stand-in for a company's GitHub on loopback, over real git. `openapi.py` checks its API."""

import hashlib
import json
import re
import subprocess
import threading
import traceback
from base64 import b64decode
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.forges.openapi import description, operation

ROUTES = []
REPO = "/repos/{owner}/{repo}"
GIT_ENV = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"} | {
    f"GIT_{role}_{part}": "github" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
}


def route(method, path):
    def add(function):
        ROUTES.append((method, path, re.compile(re.sub(r"{\w+}", "([^/]+)", path)), function))
        return function

    return add


class Failure(Exception):
    """A status and its message."""


class Repository:
    def __init__(self, folder, owner, name):
        self.folder, self.owner, self.name = folder, owner, name
        self.writers, self.issues = {owner}, {}
        self.statuses, self.check_runs, self.logs = defaultdict(dict), defaultdict(dict), {}
        # By branch and by pair of commits, since each answer costs a process.
        self.tips, self.merges = {}, {}

    def git(self, *words):
        done = subprocess.run(
            ["git", *words], cwd=self.folder, env=GIT_ENV, capture_output=True, text=True
        )
        return None if done.returncode else done.stdout.strip()

    def tip(self, branch):
        if branch not in self.tips:
            self.tips[branch] = self.git("rev-parse", "--verify", f"refs/heads/{branch}")
        return self.tips[branch]

    def merged_tree(self, *commits):
        if commits not in self.merges:
            self.merges[commits] = self.git("merge-tree", "--write-tree", *commits)
        return self.merges[commits]


class GitHub:
    kind, api = "github", "/api/v3"

    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        self.tokens = {user: f"ghp_dummy_{user}_0123456789" for user in USERS}
        self.repositories, self.ids, self.lock = {}, count(1), threading.Lock()
        # Each API request as its method, path and status. One that got a 304 is not counted.
        self.requests = []
        # What broke GitHub's description, or this code.
        self.faults = []
        # While set, the status, headers and message that every API request gets.
        self.outage = None
        # The names of the methods below that answer 403.
        self.refused = set()
        self.has_drafts = True

    def answer(self, method, target, headers, raw):
        scheme, _, secret = headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            secret = b64decode(secret).decode().partition(":")[2]
        user = next((user for user, token in self.tokens.items() if token == secret), None)
        url = urlsplit(target)
        if url.path.startswith("/logs/"):
            return 200, {}, self.log_at(*url.path.split("/")[2:])
        if not url.path.startswith(self.api):
            return self.git(method, url, headers, raw, user)
        if self.outage or not user:
            status, extra, message = self.outage or (401, {}, "Bad credentials")
            reply = status, extra, json.dumps({"message": message}).encode()
        else:
            reply = self.rest(method, url, json.loads(raw or "null"), user)
        if method == "GET" and reply[0] == 200:
            reply[1]["ETag"] = tag = f'"{hashlib.sha256(reply[2]).hexdigest()}"'
            if headers.get("If-None-Match") == tag:
                reply = 304, {}, b""
        self.requests.append((method, url.path, reply[0]))
        return reply

    def log_at(self, owner, name, job):
        return self.repositories[owner, name].logs[int(job)].encode()

    def git(self, method, url, headers, raw, user):
        owner, name = url.path.split("/")[1:3]
        repository = self.repositories.get((owner, name.removesuffix(".git")))
        if not repository:
            return 404, {}, b""
        if "git-receive-pack" in url.geturl():
            if user not in repository.writers:
                return (403 if user else 401), {"WWW-Authenticate": 'Basic realm="GitHub"'}, b""
            repository.tips.clear()
        env = GIT_ENV | {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": method,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "REMOTE_USER": user or "",
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=raw, env=env, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(fields.pop("Status", "200")[:3]), fields, body

    def rest(self, method, url, body, user):
        path, query = url.path.removeprefix(self.api), dict(parse_qsl(url.query))
        template, found, function = next(
            (template, found, function)
            for verb, template, pattern, function in ROUTES
            if verb == method and (found := pattern.fullmatch(path))
        )
        described = operation(method, template)
        described.check_request(query, body)
        parts = [int(e) if e.isdigit() and len(e) < 12 else unquote(e) for e in found.groups()]
        try:
            if parts and not (repository := self.repositories.get(tuple(parts[:2]))):
                raise Failure(404, "Not Found")
            if function.__name__ in self.refused:
                raise Failure(403, "Resource not accessible by personal access token")
            given = [repository, *parts[2:]] if parts else []
            status, value = function(self, user, body or query, *given)
        except Failure as failure:
            return failure.args[0], {}, json.dumps({"message": failure.args[1]}).encode()
        headers = {"Location": value} if status == 302 else {}
        if isinstance(value, list) and method == "GET":
            size, page = int(query.get("per_page", 30)), int(query.get("page", 1))
            if len(value) > page * size:
                headers["Link"] = f'<{self.url}{url.path}?page={page + 1}>; rel="next"'
            value = value[(page - 1) * size : page * size]
        return status, headers, json.dumps(described.reply(status, value)).encode()

    @route("GET", "/user")
    def user(self, user, _):
        return 200, {"login": user, "user_view_type": "private"}

    @route("POST", "/user/repos")
    def create(self, user, body):
        folder = self.folder / user / f"{body['name']}.git"
        folder.mkdir(parents=True)
        made = self.repositories[user, body["name"]] = Repository(folder, user, body["name"])
        made.git("init", "--bare", "--initial-branch=main")
        return 201, {"name": body["name"]}

    @route("POST", REPO + "/forks")
    def fork(self, user, _, repo):
        self.create(user, {"name": repo.name})
        self.repositories[user, repo.name].git("fetch", repo.folder, "refs/heads/*:refs/heads/*")
        return 202, {"name": repo.name}

    @route("GET", REPO)
    def repository(self, user, _, repo):
        return 200, {"name": repo.name, "permissions": {"push": user in repo.writers}}

    @route("PUT", REPO + "/collaborators/{username}")
    def add_writer(self, user, _, repo, name):
        repo.writers.add(name)
        return 204, None

    @route("GET", REPO + "/collaborators/{username}/permission")
    def permission(self, user, _, repo, name):
        if user not in repo.writers:
            raise Failure(403, "Must have push access to view collaborator permission.")
        return 200, {"permission": "write" if name in repo.writers else "read"}

    def new_issue(self, user, body, repo):
        number = len(repo.issues) + 1
        issue = {"number": number, "user": {"login": user}, "state": "open", "labels": []}
        issue |= {"comments": [], "reviews": [], "events": [], "body": None}
        return repo.issues.setdefault(number, issue | body)

    def shown(self, repo, issue):
        page = f"{self.url}/{repo.owner}/{repo.name}/{'pull' if 'head' in issue else 'issues'}"
        fields = {name: issue[name] for name in ("number", "user", "state", "title", "body")}
        return fields | {"html_url": f"{page}/{issue['number']}"}

    def shown_pull(self, repo, pull, *, is_whole=True):
        owner, branch = pull["head"]
        source = self.repositories[owner, repo.name]
        if pull["state"] == "open" and (tip := source.tip(branch)) not in (None, pull.get("sha")):
            pull["sha"] = tip
            repo.git(
                "fetch", source.folder, f"+refs/heads/{branch}:refs/pull/{pull['number']}/head"
            )
        fields = self.shown(repo, pull) | {
            "head": {"ref": branch, "sha": pull["sha"], "user": {"login": owner}},
            "base": {"ref": pull["base"], "sha": repo.tip(pull["base"])},
            "draft": pull.get("draft", False),
            "merged_at": pull.get("merged_at"),
        }
        if is_whole:
            fields["mergeable"] = bool(repo.merged_tree(repo.tip(pull["base"]), pull["sha"]))
        return fields

    @route("POST", REPO + "/pulls")
    def open_pull(self, user, body, repo):
        owner, _, branch = body["head"].rpartition(":")
        head = (owner or repo.owner, branch)
        if not self.repositories[head[0], repo.name].tip(branch) or not repo.tip(body["base"]):
            raise Failure(422, "Validation Failed")
        if any(e.get("head") == head and e["state"] == "open" for e in repo.issues.values()):
            raise Failure(422, "A pull request already exists.")
        if body.get("draft") and not self.has_drafts:
            raise Failure(422, "Draft pull requests are not supported in this repository.")
        return 201, self.shown_pull(repo, self.new_issue(user, body | {"head": head}, repo))

    @route("GET", REPO + "/pulls")
    def pulls(self, user, query, repo):
        return 200, [
            self.shown_pull(repo, each, is_whole=False)
            for each in reversed(repo.issues.values())
            if "head" in each
            and query.get("state", "open") in ("all", each["state"])
            and query.get("head") in (None, ":".join(each["head"]))
            and query.get("base") in (None, each["base"])
        ]

    @route("GET", REPO + "/pulls/{pull_number}")
    @route("PATCH", REPO + "/pulls/{pull_number}")
    def pull(self, user, body, repo, number):
        if number not in repo.issues:
            raise Failure(404, "Not Found")
        repo.issues[number] |= body
        return 200, self.shown_pull(repo, repo.issues[number])

    @route("PUT", REPO + "/pulls/{pull_number}/merge")
    def merge(self, user, _, repo, number):
        pull = repo.issues[number]
        base, head = repo.tip(pull["base"]), self.shown_pull(repo, pull)["head"]["sha"]
        commit = repo.git("commit-tree", repo.merged_tree(base, head), "-p", base, "-m", "Squash")
        repo.git("update-ref", f"refs/heads/{pull['base']}", commit)
        repo.tips.clear()
        pull |= {"state": "closed", "merged_at": "2026-01-01T00:00:00Z"}
        for closed in re.findall(r"(?i)\bcloses #(\d+)", pull["body"] or ""):
            repo.issues[int(closed)]["state"] = "closed"
        return 200, {"merged": True, "sha": commit}

    @route("POST", REPO + "/pulls/{pull_number}/reviews")
    def review(self, user, body, repo, number):
        state = {"REQUEST_CHANGES": "CHANGES_REQUESTED", "APPROVE": "APPROVED"}[body["event"]]
        review = {"id": next(self.ids), "user": {"login": user}, "state": state}
        repo.issues[number]["reviews"].append((review | {"body": body["body"]}, body["comments"]))
        return 200, review

    @route("GET", REPO + "/pulls/{pull_number}/reviews")
    def reviews(self, user, _, repo, number):
        return 200, [review for review, _ in repo.issues[number]["reviews"]]

    @route("GET", REPO + "/pulls/{pull_number}/reviews/{review_id}/comments")
    def review_comments(self, user, _, repo, number, review_id):
        review, lines = next(e for e in repo.issues[number]["reviews"] if e[0]["id"] == review_id)
        return 200, [each | {"user": review["user"]} for each in lines]

    @route("POST", REPO + "/issues")
    def open_issue(self, user, body, repo):
        return 201, self.shown(repo, self.new_issue(user, body, repo))

    @route("PATCH", REPO + "/issues/{issue_number}")
    def edit_issue(self, user, body, repo, number):
        repo.issues[number] |= body
        return 200, self.shown(repo, repo.issues[number])

    @route("GET", REPO + "/issues")
    def issues(self, user, query, repo):
        return 200, [
            self.shown(repo, each)
            | {"labels": each["labels"]}
            | ({"pull_request": {}} if "head" in each else {})
            for each in reversed(repo.issues.values())
            if query.get("state", "open") in ("all", each["state"])
            and query.get("labels", "").lower() in ["", *map(str.lower, each["labels"])]
        ]

    @route("POST", REPO + "/labels")
    def create_label(self, user, body, repo):
        return 201, {"name": body["name"]}

    @route("PUT", REPO + "/issues/{issue_number}/labels")
    def set_labels(self, user, body, repo, number):
        issue = repo.issues[number]
        for name in set(body["labels"]) ^ set(issue["labels"]):
            event = "labeled" if name in body["labels"] else "unlabeled"
            issue["events"] += [{"event": event, "actor": {"login": user}, "label": {"name": name}}]
        issue["labels"] = body["labels"]
        return 200, []

    @route("GET", REPO + "/issues/{issue_number}/events")
    def events(self, user, _, repo, number):
        return 200, repo.issues[number]["events"]

    @route("POST", REPO + "/issues/{issue_number}/comments")
    def comment(self, user, body, repo, number):
        comment = body | {"id": next(self.ids), "user": {"login": user}}
        repo.issues[number]["comments"].append(comment)
        return 201, comment

    @route("GET", REPO + "/issues/{issue_number}/comments")
    def comments(self, user, _, repo, number):
        return 200, repo.issues[number]["comments"]

    @route("PATCH", REPO + "/issues/comments/{comment_id}")
    def edit_comment(self, user, body, repo, comment_id):
        every = (each for issue in repo.issues.values() for each in issue["comments"])
        (comment := next(each for each in every if each["id"] == comment_id)).update(body)
        return 200, comment

    @route("POST", REPO + "/statuses/{sha}")
    def set_status(self, user, body, repo, commit):
        repo.statuses[commit][body["context"]] = body
        return 201, body

    @route("GET", REPO + "/commits/{ref}/status")
    def status(self, user, _, repo, commit):
        return 200, {"state": "pending", "statuses": [*repo.statuses[commit].values()]}

    @route("GET", REPO + "/commits/{ref}/check-runs")
    def check_runs(self, user, _, repo, commit):
        return 200, {"check_runs": [*repo.check_runs[commit].values()]}

    @route("GET", REPO + "/actions/jobs/{job_id}/logs")
    def log(self, user, _, repo, job):
        return 302, f"{self.url}/logs/{repo.owner}/{repo.name}/{job}"

    def end_job(self, repository, commit, name, conclusion, log):
        """As GitHub Actions does."""
        repo, job = self.repositories["owner", repository], next(self.ids)
        run = {"id": job, "name": name, "status": "completed", "conclusion": conclusion}
        repo.check_runs[commit][name] = run | {"app": {"slug": "github-actions"}}
        repo.logs[job] = log


USERS = ("owner", "writer", "stranger")


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        github = self.server.github
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            with github.lock:
                status, headers, body = github.answer(self.command, self.path, self.headers, raw)
        except Exception:  # noqa: BLE001 - the fixture fails the test with it
            github.faults.append(f"{self.command} {self.path}\n{traceback.format_exc()[-2000:]}")
            status, headers, body = 500, {}, b""
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = handle_any

    def log_message(self, *_):
        pass


@contextmanager
def serve(folder):
    description()
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.github = GitHub(folder, f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.github
        finally:
            server.shutdown()
    assert not server.github.faults, "\n".join(server.github.faults)
