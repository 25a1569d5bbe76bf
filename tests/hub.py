"""A stand-in for the Hugging Face hub on loopback, which the hub's real client downloads from."""

import contextlib
import hashlib
import http.server
import json
import re
import threading
from urllib.parse import unquote, urlsplit

import huggingface_hub.constants
import pytest

API = re.compile(r"/api/models/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+))?")
FILE = re.compile(r"/((?:datasets/)?[^/]+/[^/]+)/resolve/([^/]+)/(.+)")


class Hub(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits = {}  # Each repository's files by commit, with the newest last.
        self.sent = []  # The name and the first byte's offset of each download.
        self.drops = 0  # So many downloads will lose their connection halfway.

    def publish(self, repository, folder, commit=None):
        paths = [path for path in folder.rglob("*") if path.is_file()]
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        commit = commit or _hash(repr(files).encode())
        self.commits.setdefault(repository, {})[commit] = files
        return commit


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        if found := API.fullmatch(path):
            repository, kind, revision = found.groups()
        elif found := FILE.fullmatch(path):
            (repository, revision, name), kind = found.groups(), "file"
        if not (commits := found and self.server.commits.get(repository)):
            return self.answer(404, {"X-Error-Code": "RepoNotFound"})
        commit = list(commits)[-1] if revision in (None, "main") else revision
        if (files := commits.get(commit)) is None:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if kind == "file":
            return self.send_file(commit, name, files.get(name))
        tree = [
            {"type": "file", "path": name, "size": len(data), "oid": _hash(data)}
            for name, data in files.items()
        ]
        model = {"id": repository, "sha": commit, "siblings": [{"rfilename": n} for n in files]}
        return self.answer(200, {}, json.dumps(tree if kind == "tree" else model).encode())

    do_HEAD = do_GET

    def send_file(self, commit, name, data):
        if data is None:
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        headers = {"X-Repo-Commit": commit, "ETag": f'"{_hash(data)}"'}
        if start := int(self.headers.get("Range", "bytes=0-")[6:-1]):
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        drops = self.command == "GET" and self.server.drops > 0
        self.server.drops -= drops
        self.server.sent += [(name, start)] * (self.command == "GET")
        return self.answer(206 if start else 200, headers, data[start:], whole=not drops)

    def answer(self, status, headers, body=b"", *, whole=True):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body if whole else body[: len(body) // 2])

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def local_hub(cache):
    """Points this process's client at a new stand-in, with an empty cache and no token."""
    with Hub() as hub, pytest.MonkeyPatch.context() as patch:
        settings = {
            "ENDPOINT": hub.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(cache),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            patch.setattr(huggingface_hub.constants, name, value)
        patch.setenv("no_proxy", "127.0.0.1")
        huggingface_hub.close_session()  # It has read the proxy settings.
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
            huggingface_hub.close_session()


def _hash(data):
    return hashlib.sha1(data).hexdigest()
