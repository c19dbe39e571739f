"""Serves a folder to this machine, with the two headers that let a page use threads."""

import functools
import sys
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Handler(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        self.send_header("Cross-Origin-Opener-Policy", "same-origin")
        self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()


folder = sys.argv[1] if len(sys.argv) > 1 else "."
with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
    print(f"Open http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
