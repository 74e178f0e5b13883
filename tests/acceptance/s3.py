"""MinIO as a process on loopback."""

import itertools
import os
import re
import ssl
import subprocess
import urllib.request
from collections import Counter

import pyarrow as pa
import pytest
from pyarrow import fs

from servers import ENV, ROOT, Cli, Process, free_port
from tables import assert_same_rows

# For the S3 clients inside pytest itself.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

NOT_INSTALLED = 69

bucket_numbers = itertools.count()


def make_certificate(folder):
    """A self-signed one, where MinIO looks for it."""
    folder.mkdir(parents=True, exist_ok=True)
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    command += ["-subj", "/CN=minio", "-addext", "subjectAltName=IP:127.0.0.1", "-days", "2"]
    command += ["-keyout", folder / "private.key", "-out", folder / "public.crt"]
    subprocess.run(command, check=True, capture_output=True, env=ENV)
    return folder / "public.crt"


def assert_exports(table, folder, query="FROM inputs"):
    """As Table.assert_holds, for a table whose host has an `env` that leads to its files."""
    output = folder / "export.parquet"
    Cli(table.host.url, table.host.env).text("export", table.name, "--output", output)
    assert_same_rows([output], query, pa.concat_tables(table.loaded))


class Minio(Process):
    """`env` is all that tamp needs to reach it, but for `ca_file`. `files` is a client of its own."""

    access_key = "testkey"
    secret_key = "testsecret"
    region = "us-east-1"

    def __init__(self, folder, tls=False):
        self.folder = folder
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.endpoint = f"{'https' if tls else 'http'}://{self.address}"
        self.ca_file = make_certificate(folder / "certs") if tls else None
        self.credentials = {"AWS_ACCESS_KEY_ID": self.access_key, "AWS_SECRET_ACCESS_KEY": self.secret_key}
        self.env = self.credentials | {"AWS_ENDPOINT_URL": self.endpoint, "AWS_REGION": self.region}
        self.start()
        self.files = fs.S3FileSystem(
            access_key=self.access_key,
            secret_key=self.secret_key,
            region=self.region,
            endpoint_override=self.address,
            scheme="https" if tls else "http",
            tls_ca_file_path=str(self.ca_file) if tls else None,
            allow_bucket_creation=True,
            request_timeout=60,
        )

    def start(self):
        """Also starts it again after `kill`, on the same port and with the same data."""
        command = [ROOT / "scripts" / "service", "s3", self.port, self.folder]
        super().__init__(command, self.folder / "minio.log", {"MINIO_PROMETHEUS_AUTH_TYPE": "public"})
        try:
            self.wait_until(self.is_serving, "MinIO serves", timeout=300)
        except AssertionError:
            if self.child.returncode == NOT_INSTALLED and "TAMP_REQUIRE_S3" not in os.environ:
                pytest.skip(self.log().strip())
            raise

    def get(self, path):
        context = ssl.create_default_context(cafile=self.ca_file)
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        with urllib.request.build_opener(*handlers).open(self.endpoint + path, timeout=10) as reply:
            return reply.read().decode()

    def is_serving(self):
        try:
            self.get("/minio/health/cluster")
        except OSError:
            return False
        return True

    def traffic(self):
        """The requests that it has served so far, by their names, and "sent bytes"."""
        text = self.get("/minio/metrics/v3/api/requests")
        samples = re.findall(r'^minio_api_requests_total{name="(\w+)".* (\S+)$', text, re.M)
        samples += [
            ("sent bytes", n) for n in re.findall(r"^minio_api_requests_traffic_sent_bytes.* (\S+)$", text, re.M)
        ]
        return Counter({name: int(float(count)) for name, count in samples})

    def new_bucket(self):
        name = f"bucket{next(bucket_numbers)}"
        self.files.create_dir(name)
        return name

    def put(self, uri, data):
        with self.files.open_output_stream(uri.removeprefix("s3://"), compression=None) as stream:
            stream.write(data)

    def read(self, uri):
        with self.files.open_input_file(uri.removeprefix("s3://")) as file:
            return file.read()

    def list(self, uri):
        """The URIs of all objects under a prefix, in order."""
        found = self.files.get_file_info(fs.FileSelector(uri.removeprefix("s3://"), True, True))
        return sorted(f"s3://{entry.path}" for entry in found if entry.is_file)
