"""A loopback stand-in for the routes of Confluent's schema registry that a consumer calls."""

import base64
import contextlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro

HANG, HANG_UP = "hang", "hang up"


def datum(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def framed(schema_id, data):
    return b"\0" + schema_id.to_bytes(4, "big") + data


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        trouble, login = self.server.trouble, self.server.login
        path = self.path.split("?")[0]
        if trouble == HANG:
            with contextlib.suppress(OSError):
                self.rfile.read()
        elif trouble == HANG_UP:
            pass
        elif login and self.headers["Authorization"] != "Basic " + base64.b64encode(login.encode()).decode():
            self.reply(401, {"error_code": 401, "message": f"Unauthorized: {self.headers['Authorization']}"})
        elif path in self.server.replies:
            self.reply(200, self.server.replies[path])
        else:
            self.reply(404, {"error_code": 40403, "message": "Schema not found"})

    def reply(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Registry(ThreadingHTTPServer):
    """Set `trouble` to HANG or HANG_UP, or `login` to the user:password that it insists on."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.replies, self.trouble, self.login = {}, None, None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, schema, subject=None, references=()):
        """Returns its id. `references` are subjects, each with one version."""
        schema_id = 1000 + len(self.replies)
        reply = {"schema": json.dumps(schema)}
        if references:
            reply["references"] = [{"name": name, "subject": name, "version": 1} for name in references]
        self.replies[f"/schemas/ids/{schema_id}"] = reply
        if subject:
            self.replies[f"/subjects/{subject}/versions/1"] = reply | {
                "subject": subject,
                "version": 1,
                "id": schema_id,
            }
        return schema_id

    def writer(self, schema):
        """Registers the schema, and returns a function from a row to a record's value."""
        schema_id, parsed = self.register(schema), fastavro.parse_schema(schema)
        return lambda row: framed(schema_id, datum(parsed, row))
