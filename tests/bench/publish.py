"""How long after its commit a version can be read, while an upsert table is loaded as fast as it goes."""

import argparse
import json
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from measuring import check, data_of, markdown, parquet_files
from services import minio
from standalone import TABLE, Standalone, standalone

POLL_SECONDS = 0.005


def watch(files: Any, location: str, server: Standalone, commits: int) -> list[float]:
    """Seconds from each load's commit, by the leader's clock, until an outside client has read its log entry."""
    delays: list[float] = []
    while len(delays) < commits and server.process.poll() is None:
        try:
            with files.open_input_stream(f"{location}/_delta_log/{len(delays) + 1:020}.json") as entry:
                info = json.loads(entry.read().partition(b"\n")[0])["commitInfo"]
        except FileNotFoundError:
            time.sleep(POLL_SECONDS)
            continue
        delays.append(time.time() - info["timestamp"] / 1000)
    return delays


def time_small_write(files: Any, folder: str) -> float:
    """The median time of one small file, synced where it is local."""
    times = []
    for number in range(50):
        started = time.perf_counter()
        path = f"{folder}/floor-{number}"
        with files.open_output_stream(path) as file:
            file.write(b"x" * 1000)
        if path.startswith("/"):
            for each in (path, folder):
                descriptor = os.open(each, os.O_RDONLY)
                os.fsync(descriptor)
                os.close(descriptor)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def measure(store: str, files: Any, server: Standalone, data: Path) -> list[str]:
    commits = len(parquet_files(data / "segments"))
    server.create(data)
    location = server.call(f"/tables/{TABLE}/snapshot")["location"].removeprefix("s3://")
    with ThreadPoolExecutor(1) as pool:
        watched = pool.submit(watch, files, location, server, commits)
        try:
            load, printed = server.client("load", TABLE, data / "segments", "--json")
            delays = sorted(watched.result(timeout=600))
        finally:
            server.process.terminate()
    check(f"publish: the versions seen on {store}", len(delays), commits)
    median = statistics.median(delays)
    figures = [f"{delay * 1000:.0f}" for delay in (median, delays[commits * 99 // 100 - 1], delays[-1])]
    rate = json.loads(printed)["rows"] / load.wall
    return [store, str(commits), *figures, f"{median / time_small_write(files, location):.1f}", f"{rate:,.0f}"]


def run(options: argparse.Namespace) -> str:
    from pyarrow import fs

    data = data_of("upsert", options.scale, options)
    rows = [["Deep store", "Commits", "Median ms", "p99 ms", "Worst ms", "Median in small writes", "Rows/s"]]
    with tempfile.TemporaryDirectory(dir=options.data) as name:
        scratch = Path(name).resolve()
        with standalone(scratch / "disk", options) as server:
            rows.append(measure("Local disk", fs.LocalFileSystem(), server, data))
        with (
            minio(scratch / "minio") as url,
            standalone(scratch / "s3", options, ["--deep-store", "s3://bench"]) as server,
        ):
            rows.append(measure("MinIO", fs.S3FileSystem(endpoint_override=url, region="us-east-1"), server, data))
    return markdown(rows)
