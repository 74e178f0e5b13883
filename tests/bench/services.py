"""The real servers that a benchmark needs, on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import HERE
from standalone import NO_PROXY


def is_listening(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def service(name: str, folder: Path, is_ready: Callable[[int], bool] = is_listening) -> Iterator[str]:
    """Yields its address."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [str(HERE.parents[1] / "scripts" / "service"), name, str(port), str(folder)]
    log = folder.with_suffix(".log")
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + 600
            while not is_ready(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{name} did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


@contextmanager
def minio(folder: Path) -> Iterator[str]:
    """Yields its URL, and points every child process at it. It has the bucket `bench`, and shows its metrics."""

    def is_ready(port: int) -> bool:
        try:
            NO_PROXY.open(f"http://127.0.0.1:{port}/minio/health/cluster").close()
        except OSError:
            return False
        return True

    os.environ.pop("AWS_SESSION_TOKEN", None)
    os.environ |= dict.fromkeys(["AWS_ACCESS_KEY_ID", "MINIO_ROOT_USER"], "testkey")
    os.environ |= dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "MINIO_ROOT_PASSWORD"], "testsecret")
    os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "MINIO_PROMETHEUS_AUTH_TYPE": "public"}
    (folder / "data" / "bench").mkdir(parents=True)
    with service("s3", folder, is_ready) as address:
        os.environ |= {"TAMP_S3_ENDPOINT": f"http://{address}", "TAMP_S3_REGION": "us-east-1"}
        yield f"http://{address}"
