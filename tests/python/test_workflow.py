"""The shipped workflow's own script, against a Git LFS server that wants a password."""

import base64
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml

from tests.python.test_track import SUITE, commit, git

WORKFLOW = Path(__file__).parents[2] / "docs/workflows/tenon.yml"
TOKEN = "made-up-token"


class PrivateLfs(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["objects"]
        for item in asked:
            item["actions"] = {"download": {"href": f"{self.server.url}/{item['oid']}"}}
        self.reply(json.dumps({"objects": asked}).encode())

    def do_GET(self):
        self.reply(next(self.server.folder.rglob(self.path[1:])).read_bytes())

    def reply(self, body):
        password = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        allowed = self.headers["Authorization"] == f"Basic {password}"
        self.send_response(200 if allowed else 401)
        self.send_header("Content-Type", "application/vnd.git-lfs+json")
        self.end_headers()
        self.wfile.write(body if allowed else b"{}")

    def log_message(self, *unused):
        pass


@pytest.fixture
def server(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), PrivateLfs) as server:
        server.url, server.folder = f"http://127.0.0.1:{server.server_port}", tmp_path
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs Git LFS")
def test_the_base_of_a_private_repository_is_fetched(command, server, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")
    git("lfs", "install", "--skip-repo")
    git("init", "--quiet", "origin")
    monkeypatch.chdir("origin")
    git("lfs", "track", "*.onnx")
    git("config", "--file", ".lfsconfig", "lfs.url", server.url)
    commit("Base", layers=1, suite=SUITE)
    head = commit("Head", layers=2)
    server.folder = Path(".git/lfs/objects").resolve()

    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    git("clone", "--quiet", ".", "../job")
    monkeypatch.delenv("GIT_LFS_SKIP_SMUDGE")
    monkeypatch.chdir("../job")
    compare = ["track", "compare", "HEAD^1", "HEAD"]
    assert command(*compare).status == 2

    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["compare"]["steps"]
    (step,) = [step for step in steps if "github.token" in str(step)]
    assert steps[0]["with"]["persist-credentials"] is False
    assert steps.index(step) == 1  # before any of the project's code
    environment = os.environ | {"TOKEN": TOKEN, "GITHUB_SERVER_URL": server.url}
    subprocess.run(["bash", "-e", "-c", step["run"]], env=environment, check=True)
    assert git("rev-parse", "HEAD") == head
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []
    assert "kernels 1 → 2" in command(*compare).out
