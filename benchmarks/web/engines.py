"""Runs a script in Node or in a headless browser, with its files served on 127.0.0.1.

The script is an ES module whose default export takes the server's address and some settings, and
gives a result for JSON.
"""

import json
import os
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ENGINES = ["node", "chromium", "firefox-esr"]

_DRIVER = """
const address = {address};
const answer = await import("./script.mjs")
  .then((script) => script.default(address, {settings}))
  .then((result) => ({{ result }}), (error) => ({{ error: `${{error}} ${{error.stack}}` }}));
await fetch(address, {{ method: "POST", body: JSON.stringify(answer) }});
"""

_FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "browser.preonboarding.enabled": False,
}


class _Server(ThreadingHTTPServer):
    def __init__(self, folder: Path, isolated: bool) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.isolated = folder, isolated
        self.address = f"http://127.0.0.1:{self.server_port}/"
        self.answers: queue.Queue[dict[str, Any]] = queue.Queue()


class _Handler(SimpleHTTPRequestHandler):
    server: _Server

    def __init__(self, request: Any, client: Any, server: _Server) -> None:
        super().__init__(request, client, server, directory=server.folder)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(204)
        self.end_headers()
        if self.path == "/":
            self.server.answers.put(json.loads(body))

    def end_headers(self) -> None:
        if self.server.isolated:
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()

    def log_message(self, *arguments: Any) -> None:
        pass


def _command(engine: str, server: _Server, home: str, preferences: Mapping[str, Any]) -> list[str]:
    """Neither browser can reach anything but the server."""
    page = f"{server.address}driver.html"
    if engine == "node":
        return [engine, str(server.folder / "driver.mjs")]
    if engine == "chromium":
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        offline += ["--disable-background-networking", "--disable-component-update"]
        return [engine, "--headless", "--no-sandbox", *offline, f"--user-data-dir={home}", page]
    ports = {f"network.proxy.{scheme}_port": server.server_port for scheme in ("http", "ssl")}
    settings = {**_FIREFOX_OFFLINE, **ports, **preferences}
    lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items()]
    Path(home, "user.js").write_text("".join(lines))
    return [engine, "--headless", "--no-remote", "--profile", home, page]


def _await_answer(server: _Server, process: "subprocess.Popen[bytes]", seconds: float) -> Any:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            return server.answers.get(timeout=1)
        except queue.Empty:
            if process.poll() is not None and server.answers.empty():
                return {"error": f"it ended with status {process.returncode}"}
    return {"error": f"it gave no answer in {seconds} s"}


def run_script(
    engine: str,
    script: Path,
    folder: Path,
    settings: Any = None,
    *,
    isolated: bool = True,
    preferences: Mapping[str, Any] | None = None,
    seconds: float = 300,
) -> Any:
    """Serves `folder`, to which it adds the script. `preferences` are for Firefox."""
    profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with _Server(folder, isolated) as server, profile as home:
        shutil.copy(script, folder / "script.mjs")
        values = {"address": json.dumps(server.address), "settings": json.dumps(settings)}
        (folder / "driver.mjs").write_text(_DRIVER.format(**values))
        (folder / "driver.html").write_text(
            '<body><script type="module" src="driver.mjs"></script>'
        )
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        no_bus = {f"DBUS_{bus}_BUS_ADDRESS": "disabled:" for bus in ("SESSION", "SYSTEM")}
        log = folder / f"{engine}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                _command(engine, server, home, preferences or {}),
                env=os.environ | no_bus | {"HOME": home, "TMPDIR": home},
                stdout=output,
                stderr=output,
                process_group=0,
            )
        try:
            answer = _await_answer(server, process, seconds)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            server.shutdown()
    if "error" in answer:
        raise RuntimeError(f"{engine} failed: {answer['error']}\n{log.read_text()[-2000:]}")
    return answer["result"]
