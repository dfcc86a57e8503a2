"""As much of the Hugging Face Hub as its client needs to create, commit, list and download, on loopback."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKENS = {"hf_ada_secret": "ada", "hf_ada_reader": "ada", "hf_bob_secret": "bob"}


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)
    head: str = ""

    def __post_init__(self):
        self.commit({".gitattributes": b""})

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, files):
        self.head = hashlib.sha1(repr((self.head, sorted(files))).encode()).hexdigest()
        self.commits[self.head] = files
        return self.head


class Refusal(Exception):
    """Its arguments are the status and the Hub's error code."""


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.clear()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def clear(self):
        self.repos, self.blobs, self.requests, self.claimed_sizes = {}, {}, [], {}
        self.faults = {}  # a part of a path, and the status to answer or an event to wait for

    def add(self, name, files, private=False):
        return self.repos.setdefault(name, Repo(private)).commit(files)


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        path = urlsplit(self.path).path
        self.server.requests.append(f"{self.command} {path}")
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.user = TOKENS.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
        try:
            for part, fault in self.server.faults.items():
                if part in path:
                    raise Refusal(fault if isinstance(fault, int) else fault.wait(30) and 503, "")
            route, match = next(((r, m) for r, p in ROUTES.items() if (m := re.fullmatch(p, path))), (None, None))
            if route is None:
                raise Refusal(404, "")
            status, (content, headers) = 200, route(self, *(part and unquote(part) for part in match.groups()))
        except Refusal as refusal:
            status, code = refusal.args
            content, headers = {"error": code, "url": f"{self.server.url}/ada/walker"}, {"X-Error-Code": code}
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def log_message(self, *arguments):
        pass

    def find(self, name, revision="main"):
        repo = self.server.repos.get(name)
        if repo is None or (repo.private and not name.startswith(f"{self.user}/")):
            raise Refusal(404 if self.user else 401, "RepoNotFound")
        if (commit := repo.head if revision in (None, "main") else revision) not in repo.commits:
            raise Refusal(404, "RevisionNotFound")
        return repo, commit

    def check_owner(self, name):
        if not name.startswith(f"{self.user}/"):
            raise Refusal(403 if self.user else 401, "")

    def whoami(self):
        self.check_owner(f"{self.user or ''}/")
        role = "read" if "reader" in self.headers["Authorization"] else "write"
        return {"name": self.user, "auth": {"accessToken": {"role": role}}}, {}

    def create(self):
        asked = json.loads(self.body)
        self.check_owner(name := f"{asked['organization']}/{asked['name']}")
        if name in self.server.repos:
            raise Refusal(409, "")
        self.server.repos[name] = Repo(private=asked.get("visibility") == "private")
        return {"url": f"{self.server.url}/{name}"}, {}

    def info(self, name, revision):
        repo, commit = self.find(name, revision)
        sizes = {path: len(content) for path, content in repo.commits[commit].items()} | self.server.claimed_sizes
        siblings = [{"rfilename": path, "size": size} for path, size in sizes.items()]
        return {"id": name, "sha": commit, "private": repo.private, "siblings": siblings}, {}

    def download(self, name, revision, path):
        repo, commit = self.find(name, revision)
        if (content := repo.commits[commit].get(path)) is None:
            raise Refusal(404, "EntryNotFound")
        return content, {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}

    def may_write(self, name):
        self.check_owner(name)
        return {}, {}

    def validate(self):
        if re.search("^license: (?!mit$)", json.loads(self.body)["content"], re.MULTILINE):
            raise Refusal(400, "license must be one of [mit]")
        return {}, {}

    def preupload(self, name):
        self.check_owner(name)
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "regular" if path.endswith((".md", ".json")) else "lfs" for path in paths}
        return {"files": [{"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in modes.items()]}, {}

    def lfs_batch(self):
        objects = json.loads(self.body)["objects"]
        return {
            "objects": [o | {"actions": {"upload": {"href": f"{self.server.url}/lfs/{o['oid']}"}}} for o in objects]
        }, {}

    def lfs_upload(self, oid):
        self.server.blobs[oid] = self.body
        return {}, {}

    def commit(self, name):
        self.check_owner(name)
        repo, _ = self.find(name)
        files = dict(repo.files)
        for line in map(json.loads, self.body.splitlines()):
            kind, value = line["key"], line["value"]
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            elif kind == "deletedFile":
                del files[value["path"]]
        commit = repo.commit(files)
        return {"commitOid": commit, "commitUrl": f"{self.server.url}/{name}/commit/{commit}"}, {}


NAME = r"([^/]+/[^/]+)"
ROUTES = {
    Handler.whoami: "/api/whoami-v2",
    Handler.create: "/api/repos/create",
    Handler.validate: "/api/validate-yaml",
    Handler.may_write: f"/api/models/{NAME}/auth-check/write",
    Handler.info: f"/api/models/{NAME}(?:/revision/(.+))?",
    Handler.preupload: f"/api/models/{NAME}/preupload/main",
    Handler.commit: f"/api/models/{NAME}/commit/main",
    Handler.lfs_batch: r"/.+\.git/info/lfs/objects/batch",
    Handler.lfs_upload: "/lfs/(.+)",
    Handler.download: f"/{NAME}/resolve/([^/]+)/(.+)",
}
