"""A loopback HTTP server for `healthCheckUrls`, and what the controller says of its targets."""

import contextlib
import itertools
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from api import wait_until

HANG, ENDLESS_BODY, ENDLESS_HEAD, NOT_HTTP = "hang", "endless body", "endless head", "not http"

# The start of a reply, and what follows it until the client hangs up.
ODD_REPLIES = {
    ENDLESS_BODY: (b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\n\r\n", b"x" * 65536),
    ENDLESS_HEAD: (b"HTTP/1.1 200 OK\r\n", b"X-More: " + b"x" * 1000 + b"\r\n"),
    NOT_HTTP: (b"SSH-2.0\r\n\r\n", b"x" * 1000),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = self.server.answers[self.path]
        self.server.calls[self.path] += 1  # Only now, so that a call that is counted has its answer.
        if answer == HANG:
            self.rfile.read()
        elif answer in ODD_REPLIES:
            with contextlib.suppress(OSError):
                start, more = ODD_REPLIES[answer]
                self.wfile.write(start)
                while True:
                    self.wfile.write(more)
        else:
            self.send_response(answer)
            self.end_headers()

    def log_message(self, *_):
        pass


class Endpoint:
    def __init__(self, server, path):
        self.server, self.path = server, path
        self.url = f"{server.scheme}://127.0.0.1:{server.server_port}{path}"

    def answer(self, answer):
        """An HTTP status, or one of the odd ways above."""
        self.server.answers[self.path] = answer

    @property
    def calls(self):
        return self.server.calls[self.path]

    def wait_for_calls(self, count):
        wanted = self.calls + count
        wait_until(lambda: self.calls >= wanted, f"{self.url} is called {count} more times")


class HealthServer(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.scheme = "https" if tls else "http"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers, self.calls, self.numbers = {}, Counter(), itertools.count()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def endpoint(self, answer=200):
        endpoint = Endpoint(self, f"/health/{next(self.numbers)}")
        endpoint.answer(answer)
        return endpoint


def targets(api):
    return {target["address"]: target for target in api.get("/health/targets")}


def wait_for_status(api, address, status):
    """Returns the target."""

    def target_in_status():
        reply = api.request("GET", "/health/targets")
        listed = [] if reply.status == 503 else reply.json()
        return next((each for each in listed if (each["address"], each["status"]) == (address, status)), None)

    return wait_until(target_in_status, f"{address} is {status}")


def metric(api, name, **labels):
    """The sum of the samples that have these labels."""
    wanted = [f'{label}="{value}"' for label, value in labels.items()]
    samples = api.metrics().items()
    return sum(value for key, value in samples if key.split("{")[0] == name and all(part in key for part in wanted))
