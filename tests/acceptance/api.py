"""A small client of Tamp's REST routes, and a way to wait on what they say."""

import http.client
import json
import time
import uuid
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlencode, urlsplit

MERGE = "MergeRollupTask"


def wait_until(condition, what, timeout=60):
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s in vain until {what}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
    return result


@dataclass
class Reply:
    status: int
    text: str

    def json(self):
        assert self.status == 200, f"{self.status}: {self.text}"
        return json.loads(self.text)

    def assert_empty(self):
        assert (self.status, self.text) == (200, "")

    def assert_error(self, status, *causes):
        """Checks that this is the error `status`, and that its message names every cause."""
        assert self.status == status, f"{self.status}: {self.text}"
        body = json.loads(self.text)
        assert body["code"] == status
        for cause in causes:
            assert cause in body["error"]


class Api:
    """`request` returns any reply. `get`, `post`, `put` and `delete` insist on 200 and return its JSON."""

    def __init__(self, url, token=None, tls=None):
        self.url, self.tls = url, tls
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def request(self, method, path, body=None, headers=None, **query):
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
            headers = {"Content-Type": "application/json"} | (headers or {})
        headers = self.headers | (headers or {})
        connect = partial(http.client.HTTPSConnection, context=self.tls) if self.tls else http.client.HTTPConnection
        connection = connect(urlsplit(self.url).netloc, timeout=90)
        try:
            connection.request(method, f"{path}?{urlencode(query, doseq=True)}" if query else path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.read().decode())
        finally:
            connection.close()

    def get(self, path, **query):
        return self.request("GET", path, **query).json()

    def post(self, path, body=None, **query):
        return self.request("POST", path, body, **query).json()

    def put(self, path, body=None, **query):
        return self.request("PUT", path, body, **query).json()

    def delete(self, path, **query):
        return self.request("DELETE", path, **query).json()

    def is_healthy(self):
        try:
            return self.request("GET", "/health") == Reply(200, "OK")
        except OSError:
            return False

    def post_file(self, path, file_name, content, headers=None, **query):
        """Posts one file as a form, as `curl -F` does."""
        boundary = uuid.uuid4().hex
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="{file_name}"\r\n\r\n'
        body = head.encode() + content + f"\r\n--{boundary}--\r\n".encode()
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"} | (headers or {})
        return self.request("POST", path, body, headers, **query)

    def upload(self, table, file_name, content, options=None, key=None):
        headers = {"Idempotency-Key": key} if key else {}
        query = {"batchConfigMapStr": json.dumps(options)} if options else {}
        return self.post_file("/ingestFromFile", file_name, content, headers, tableNameWithType=table, **query)

    def wait_for_task(self, task):
        """Returns the state in which the task ended."""

        def final_state():
            reply = self.request("GET", f"/tasks/task/{task}/state")
            state = None if reply.status == 503 else reply.json()
            return state if state in ("COMPLETED", "FAILED") else None

        return wait_until(final_state, f"{task} ends")

    def subtasks(self, task):
        return self.get(f"/tasks/task/{task}/debug", verbosity=1, limit=100_000).get("subtaskInfos", [])

    def run_retention(self):
        self.post("/periodictask/run", taskname="RetentionManager")

    def metrics(self):
        """Each sample's value, by its name with its labels."""
        reply = self.request("GET", "/metrics")
        assert reply.status == 200
        samples = (line.rsplit(" ", 1) for line in reply.text.splitlines() if line and not line.startswith("#"))
        return {name: float(value) for name, value in samples}
