"""Calls the functions of an ES module in Node or in a headless browser, served on 127.0.0.1."""

import json
import os
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ENGINES = ["node", "chromium", "firefox-esr"]

_MOST_SECONDS = 600

# Each request carries the answer to one call, and its response is the next call.
_DRIVER = """
const script = import("./script.mjs");
for (let answer = { result: null }; ; ) {
  const response = await fetch(ADDRESS, { method: "POST", body: JSON.stringify(answer) });
  const [name, values] = await response.json();
  try {
    answer = { result: (await (await script)[name](ADDRESS, ...values)) ?? null };
  } catch (error) {
    answer = { error: `${error} ${error.stack}` };
  }
}
"""

_CHROMIUM_OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--no-first-run",
    "--no-pings",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
]

_FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 1,
    "network.proxy.http": "127.0.0.1",
    "network.proxy.ssl": "127.0.0.1",
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "browser.newtab.preload": False,
    "browser.newtabpage.enabled": False,
    "browser.preonboarding.enabled": False,
    "browser.safebrowsing.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "toolkit.telemetry.unified": False,
}


class _Server(ThreadingHTTPServer):
    def __init__(self, folder: Path, isolated: bool) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.isolated = folder, isolated
        self.address = f"http://127.0.0.1:{self.server_port}/"
        self.calls: queue.Queue[str | None] = queue.Queue()
        self.answers: queue.Queue[dict[str, Any]] = queue.Queue()


class _Handler(SimpleHTTPRequestHandler):
    server: _Server

    def __init__(self, request: Any, client: Any, server: _Server) -> None:
        super().__init__(request, client, server, directory=server.folder)

    def do_POST(self) -> None:
        if self.path != "/":
            return self.send_error(404)
        self.server.answers.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if call := self.server.calls.get():
            self.send_response(200)
            self.send_header("Content-Length", str(len(call)))
            self.end_headers()
            self.wfile.write(call.encode())

    def end_headers(self) -> None:
        if self.server.isolated:
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()

    def log_message(self, *arguments: Any) -> None:
        pass


def _command(engine: str, server: _Server, home: Path, preferences: Mapping[str, Any]) -> list[str]:
    """Neither browser can reach anything but the server."""
    driver = server.folder / f"driver-{server.server_port}.mjs"
    driver.write_text(_DRIVER.replace("ADDRESS", json.dumps(server.address)))
    if engine == "node":
        return [engine, str(driver)]
    page = driver.with_suffix(".html")
    page.write_text(f'<body><script type="module" src="{driver.name}"></script>')
    common = [engine, "--headless", server.address + page.name]
    if engine == "chromium":
        return [*common, "--no-sandbox", *_CHROMIUM_OFFLINE, f"--user-data-dir={home}"]
    ports = {f"network.proxy.{scheme}_port": server.server_port for scheme in ("http", "ssl")}
    settings = {**_FIREFOX_OFFLINE, **ports, **preferences}
    lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items()]
    (home / "user.js").write_text("".join(lines))
    return [*common, "--no-remote", "--profile", str(home)]


class Script:
    """A module in a running engine."""

    def __init__(self, server: _Server, process: "subprocess.Popen[bytes]", log: Path) -> None:
        self._server, self._process, self._log = server, process, log
        self._result()

    def call(self, name: str, *values: Any) -> Any:
        """The exported function gets the server's address, and then `values`."""
        self._server.calls.put(json.dumps([name, values]))
        return self._result()

    def _result(self) -> Any:
        answer = self._answer()
        if "error" in answer:
            raise RuntimeError(
                f"{self._log.stem}: {answer['error']}\n{self._log.read_text()[-2000:]}"
            )
        return answer["result"]

    def _answer(self) -> dict[str, Any]:
        deadline = time.monotonic() + _MOST_SECONDS
        while time.monotonic() < deadline:
            with suppress(queue.Empty):
                return self._server.answers.get(timeout=1)
            if self._process.poll() is not None:
                return {"error": f"it ended with status {self._process.returncode}"}
        return {"error": f"it gave no answer in {_MOST_SECONDS} s"}


def _end(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def start_script(
    engine: str,
    script: Path,
    folder: Path,
    *,
    isolated: bool = True,
    preferences: Mapping[str, Any] | None = None,
) -> Iterator[Script]:
    """Serves `folder`, to which it adds the script. `preferences` are for Firefox."""
    shutil.copy(script, folder / "script.mjs")
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        server = stack.enter_context(_Server(folder, isolated))
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        stack.callback(server.shutdown)
        stack.callback(server.calls.put, None)

        no_bus = {f"DBUS_{bus}_BUS_ADDRESS": "disabled:" for bus in ("SESSION", "SYSTEM")}
        log = Path(home, f"{engine}.log")
        with log.open("w") as output:
            process = subprocess.Popen(
                _command(engine, server, Path(home), preferences or {}),
                env=os.environ | no_bus | {"HOME": home, "TMPDIR": home},
                stdout=output,
                stderr=output,
                process_group=0,
            )
        stack.callback(_end, process)
        yield Script(server, process, log)
