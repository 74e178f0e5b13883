"""Measures scheduling, dispatch, status and planning on a real ZooKeeper, each at one size and at ten times that.

The exit code is 1 if a result is wrong. Speed is reported, and never judged.
"""

import argparse
import http.client
import itertools
import json
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from measuring import HERE, check, markdown
from services import service

BUILD = HERE.parents[1] / "build"
DRILL, MERGE = "DrillTask", "MergeRollupTask"
DAY = 86_400_000
roots = itertools.count()


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout is not None
        self.process = process
        self.connection = http.client.HTTPConnection(process.stdout.readline().split("//")[1].strip())

    def send(self, method: str, path: str, body: object = None) -> bytes:
        self.connection.request(method, path, body if body is None or isinstance(body, str) else json.dumps(body))
        response = self.connection.getresponse()
        text = response.read()
        check(f"the status of {path} ({text[:200]!r})", response.status, 200)
        return text

    def call(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.send(method, path, body))

    def milliseconds(self, method: str, path: str) -> float:
        started = time.perf_counter()
        self.send(method, path)
        return 1000 * (time.perf_counter() - started)


class Cluster:
    def __init__(self, stack: ExitStack, program: Path, zookeeper: str, folder: Path) -> None:
        self.stack, self.program, self.folder = stack, program, folder
        self.flags = ["--zk", f"{zookeeper}/bench{next(roots)}", "--port", "0", "--log-level", "error"]
        self.controller = self.start_controller()
        self.minions = 0

    def start_controller(self) -> Server:
        return self.start("controller", "--deep-store", str(self.folder / "deep-store"))

    def start(self, *arguments: str) -> Server:
        command = [str(self.program), *arguments, *self.flags]
        process = self.stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.stack.callback(process.kill)
        return Server(process)

    def add_minion(self, slots: int) -> Server:
        self.minions += 1
        work_dir = str(self.folder / f"minion{self.minions}")
        minion = self.start("minion", "--work-dir", work_dir, "--slots", str(slots), "--memory-limit", "4G")
        wait_until(lambda: self.controller.send("GET", "/minions/status").count(b"ONLINE") == self.minions)
        return minion

    def configure(self, task_type: str, settings: dict[str, object], method: str = "POST") -> None:
        time_column = {"name": "ts", "dataType": "LONG", "format": "EPOCH", "granularity": "MILLISECONDS"}
        self.controller.call("POST", "/schemas", {"schemaName": "t", "dateTimeFieldSpecs": [time_column]})
        config = {"tableName": "t", "tableType": "OFFLINE", "segmentsConfig": {"timeColumnName": "ts"}}
        tasks = {"task": {"taskTypeConfigsMap": {task_type: settings}}}
        self.controller.call(method, "/tables" if method == "POST" else "/tables/t", config | tasks)

    def schedule(self, task_type: str) -> str:
        return str(self.controller.call("POST", f"/tasks/schedule?taskType={task_type}")[task_type])

    def finish(self, task: str) -> None:
        path = f"/tasks/task/{task}/state"
        wait_until(lambda: self.controller.call("GET", path) in ("COMPLETED", "FAILED"))
        check(task, self.controller.call("GET", path), "COMPLETED")


def wait_until(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.01)


def p99(samples: list[float]) -> float:
    return sorted(samples)[len(samples) * 99 // 100]


def idle_minion(cluster: Cluster) -> str:
    cluster.controller.send("GET", "/tables")
    started = time.perf_counter()
    minion = cluster.add_minion(2)
    ready = time.perf_counter() - started
    time.sleep(3)
    resident = int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{minion.process.pid}/status").read_text())[0])
    return f"An idle minion is online after {1000 * ready:.0f} ms, and holds {resident * 1024 / 1e6:.0f} MB."


def take_over(cluster: Cluster, ending: signal.Signals) -> float:
    """The seconds from a signal to the leader until a standby leads."""
    cluster.controller.send("GET", "/tables")
    leader, standby = cluster.controller, cluster.start_controller()
    standby.send("GET", "/tables")
    started = time.perf_counter()
    leader.process.send_signal(ending)
    wait_until(lambda: b"\ntamp_leader 1" in standby.send("GET", "/metrics"))
    cluster.controller = standby
    return time.perf_counter() - started


def failover(cluster: Cluster) -> str:
    clean, killed = (max(take_over(cluster, ending) for _ in range(3)) for ending in (signal.SIGTERM, signal.SIGKILL))
    return f"At worst a standby leads {clean:.2f} s after SIGTERM, and {killed:.1f} s after SIGKILL (sessions: 10 s)."


def start_delay(cluster: Cluster) -> str:
    cluster.configure(DRILL, {"subtasks": 1})
    cluster.add_minion(2)
    delays = []
    for _ in range(500):
        sent = time.time() * 1000
        task = cluster.schedule(DRILL)
        cluster.finish(task)
        [subtask] = cluster.controller.call("GET", f"/tasks/task/{task}/debug?verbosity=1")["subtaskInfos"]
        delays.append(int(subtask["result"]["startedMs"]) - sent)
    return f"From the request to the executor's start: median {sorted(delays)[250]:.0f} ms, p99 {p99(delays):.0f} ms."


def throughput(cluster: Cluster, size: int) -> dict[str, float]:
    cluster.configure(DRILL, {"subtasks": size // 2})
    for _ in range(2):
        cluster.add_minion(32)
    started = time.perf_counter()
    cluster.finish(cluster.schedule(DRILL))
    return {"Trivial subtasks a second, of half as many": size // 2 / (time.perf_counter() - started)}


def status(cluster: Cluster, size: int) -> dict[str, float]:
    cluster.configure(DRILL, {"subtasks": size})
    started = time.perf_counter()
    task = cluster.schedule(DRILL)
    figures = {"Queueing them durably, ms": 1000 * (time.perf_counter() - started)}
    check("the backlog", cluster.controller.call("GET", f"/tasks/{DRILL}/taskcounts")[task]["waiting"], size)
    paths = [f"/tasks/{DRILL}/{name}" for name in ("taskcounts", "taskstates", "state", "debug", "t_OFFLINE/debug")]
    paths += [f"/tasks/task/{task}/state", f"/tasks/task/{task}/debug", "/minions/status", "/metrics"]
    worst = max(p99([cluster.controller.milliseconds("GET", path) for _ in range(200)]) for path in paths)
    figures["The slowest status route with them queued, p99 ms"] = worst
    figures["A standby's taking them over, ms"] = 1000 * take_over(cluster, signal.SIGTERM)
    return figures


def planning(cluster: Cluster, size: int) -> dict[str, float]:
    """A merge into files of one row makes the segments. The measured plan then takes them all, by 1,000 to a bucket."""
    level: dict[str, object] = {"a.bucketTimePeriod": "1d", "a.maxNumParallelBuckets": size}
    cluster.configure(MERGE, level | {"a.maxNumRecordsPerSegment": 1})
    cluster.add_minion(8)
    for day in range(0, size // 500, 2):
        rows = "".join(f"{(18_000 + day) * DAY + row}\n" for row in range(1000))
        cluster.controller.send("POST", "/ingestFromFile?tableNameWithType=t_OFFLINE", "ts\n" + rows)
    cluster.finish(cluster.schedule(MERGE))
    longer = {"b.bucketTimePeriod": "2d", "b.maxNumParallelBuckets": size, "minionInstanceTag": "absent"}
    cluster.configure(MERGE, level | longer, "PUT")
    plan = cluster.controller.call("GET", "/tables/t_OFFLINE/plan")
    check("the plan's inputs", sum(len(subtask["segments"]) for subtask in plan["subtasks"]), size)
    dry_runs = sorted(cluster.controller.milliseconds("GET", "/tables/t_OFFLINE/plan") for _ in range(5))
    return {
        "A dry run on that many segments, median ms": dry_runs[2],
        "Planning them and queueing the plan, ms": cluster.controller.milliseconds("POST", "/tasks/schedule"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="the larger size, a multiple of 10,000")
    size = parser.parse_args().size
    if size <= 0 or size % 10_000 != 0:
        parser.error("--size must be a positive multiple of 10,000")

    @contextmanager
    def new_cluster(program: Path = BUILD / "tests" / "tamp_drill") -> Iterator[Cluster]:
        with ExitStack() as stack:
            yield Cluster(stack, program, zookeeper, Path(stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD))))

    def figures_at(size: int) -> dict[str, float]:
        figures: dict[str, float] = {}
        for measure in (throughput, status, planning):
            with new_cluster() as cluster:
                figures |= measure(cluster, size)
        return figures

    with tempfile.TemporaryDirectory(dir=BUILD) as folder, service("zookeeper", Path(folder, "zk")) as zookeeper:
        with new_cluster() as cluster:
            print(start_delay(cluster))
            print(failover(cluster))
        with new_cluster(BUILD / "tamp") as cluster:
            print(idle_minion(cluster), end="\n\n", flush=True)
        small, large = figures_at(size // 10), figures_at(size)
    rows = [[name, f"{small[name]:,.1f}", f"{large[name]:,.1f}", f"{large[name] / small[name]:.1f}x"] for name in small]
    print(markdown([["Subtasks or segments", f"{size // 10:,}", f"{size:,}", "Ratio"], *rows]))


if __name__ == "__main__":
    main()
