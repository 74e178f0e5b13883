"""A real `tamp standalone` that holds one table, and the timed steps that it can take."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from measuring import Sample, measure, with_output

TABLE = "orders_REALTIME"
TASK = "UpsertCompactMergeTask"
POLL_SECONDS = 0.01
NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Standalone:
    tamp: Path
    process: subprocess.Popen[bytes]
    log: Path
    table: str
    url: str = ""

    def wait_for(self, condition: Callable[[], Any], seconds: float = 3600) -> Any:
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            if self.process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"the server stopped, or took too long:\n{self.log.read_text()}")
            time.sleep(POLL_SECONDS)
        return result

    def call(self, path: str, method: str = "GET") -> Any:
        with NO_PROXY.open(urllib.request.Request(self.url + path, method=method)) as reply:
            return json.load(reply)

    def has_minion(self) -> bool:
        try:
            return any(minion["status"] == "ONLINE" for minion in self.call("/minions/status")["minionStatus"])
        except urllib.error.HTTPError:
            return False

    def client(self, *arguments: str | Path) -> tuple[Sample, bytes]:
        return measure([self.tamp, *arguments, "--controller", self.url])

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_bytes(self) -> int:
        peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.process.pid}/status").read_text())
        assert peak is not None
        return int(peak[1]) * 1024

    def files(self) -> list[Path]:
        return [Path(segment["uri"]) for segment in self.call(f"/tables/{self.table}/snapshot")["segments"]]

    def key_count(self) -> int:
        return int(self.call(f"/tables/{self.table}/keyCount")["keyCount"])

    def create(self, data: Path) -> None:
        self.client("table", "create", "--schema", data / "schema.json", "--table", data / "table.json")

    def load(self, data: Path) -> tuple[Sample, int]:
        """Makes the table, and times `tamp load` of its files. Also returns the rows. The client's CPU time counts."""
        self.create(data)
        before = self.cpu_seconds()
        client, printed = self.client("load", self.table, data / "segments", "--json")
        sample = replace(client, cpu=client.cpu + self.cpu_seconds() - before, peak_bytes=self.peak_bytes())
        return with_output(sample, self.files()), json.loads(printed)["rows"]

    def compact(self, task_type: str = TASK) -> Sample:
        """From the first request to schedule until the last task is seen to have committed."""
        started, before = time.perf_counter(), self.cpu_seconds()
        sample = None
        while task := self.call(f"/tasks/schedule?taskType={task_type}&tableName={self.table}", "POST")[task_type]:
            self.wait_for(lambda: self.has_completed(task))
            sample = Sample(time.perf_counter() - started, self.cpu_seconds() - before, self.peak_bytes())
        if sample is None:
            sys.exit(f"{task_type} found nothing to do")
        return with_output(sample, self.files())

    def has_completed(self, task: str) -> bool:
        state = self.call(f"/tasks/task/{task}/state")
        if state == "FAILED":
            sys.exit(f"{task} failed:\n{self.log.read_text()}")
        return bool(state == "COMPLETED")


@contextmanager
def standalone(
    data_dir: Path, options: argparse.Namespace, flags: Sequence[str] = (), table: str = TABLE
) -> Iterator[Standalone]:
    command = [options.tamp, "standalone", "--data-dir", data_dir, "--port", "0", *flags]
    command += ["--threads", str(options.threads), "--memory-limit", options.memory_limit]
    log = data_dir.with_suffix(".log")
    os.sync()
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            server = Standalone(options.tamp, process, log, table)
            server.url = server.wait_for(lambda: re.search(r"^Listening on (\S+)\n", log.read_text(), re.M), 60)[1]
            server.wait_for(server.has_minion, 60)
            yield server
        finally:
            process.terminate()
