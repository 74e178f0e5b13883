"""Three ZooKeepers, two controllers, three minions and Kafka are killed and frozen at random, under load."""

import http.client
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from api import Api, wait_until
from kafka import Kafka
from readers import assert_readers_agree
from servers import TAMP, Process, ZooKeeper, free_port
from tables import DAILY_SUMS, Table, daily_rollup, days_ago, events, file_bytes, make_config, make_schema, to_arrow
from test_stream_outages import FedTable

SESSION_SECONDS = 4


class Place:
    """Where one server runs, and runs again."""

    def __init__(self, kind, start):
        self.kind, self.start = kind, start
        self.process = start()
        self.mend_at = None
        self.killed = False

    def harm(self, rng):
        self.killed = rng.random() < 0.5
        self.assert_running()
        self.process.kill() if self.killed else self.process.freeze()
        self.mend_at = time.monotonic() + rng.uniform(0, 2 * SESSION_SECONDS)

    def mend(self):
        if self.killed:
            self.process = self.start()
        else:
            self.process.thaw()
        self.mend_at, self.killed = None, False

    def assert_running(self):
        assert self.process.is_running(), f"a {self.kind} exited by itself:\n{self.process.log()[-3000:]}"


class Fleet:
    def __init__(self, folder):
        self.folder, self.runs = folder, itertools.count()
        ports = [free_port() for _ in range(3)]
        peers = ",".join(f"{port}:{free_port()}:{free_port()}" for port in ports)
        self.places = [Place("zookeeper", lambda p=port: ZooKeeper(folder / f"zk-{p}", p, peers)) for port in ports]
        self.flags = ["--zk", ",".join(f"127.0.0.1:{port}" for port in ports)]
        self.flags += ["--zk-session-timeout", f"{SESSION_SECONDS}s"]
        self.controllers = [self.add("controller", "--deep-store", folder / "deep-store") for _ in range(2)]
        for number in range(3):
            self.add("minion", "--work-dir", folder / f"minion-{number}")
        self.kafka = Kafka(folder / "kafka")
        self.places.append(Place("kafka", self.start_kafka))

    def add(self, role, *flags):
        port = free_port()
        command = [TAMP, role, *self.flags, *flags, "--port", port]
        self.places.append(Place(role, lambda: Process(command, self.folder / f"{role}-{port}-{next(self.runs)}.log")))
        return Api(f"http://127.0.0.1:{port}")

    def start_kafka(self):
        if not self.kafka.is_running():
            self.kafka.start(wait=False)
        return self.kafka

    @property
    def api(self):
        return self.controllers[0]

    @property
    def url(self):
        return self.api.url

    def wait_until_whole(self):
        def is_whole():
            for place in self.places:
                place.assert_running()
            with suppress(OSError):
                replies = [api.request("GET", "/minions/status") for api in self.controllers]
                return all(reply.status == 200 and reply.text.count("ONLINE") == 3 for reply in replies)

        wait_until(is_whole, "every server is back", timeout=180)

    def storm(self, seconds, rng):
        """Returns how many times it struck. At most three servers are down at once."""
        blows, end = 0, time.monotonic() + seconds
        while time.monotonic() < end:
            time.sleep(rng.uniform(0.5, 3))
            for place in self.places:
                if place.mend_at and place.mend_at < time.monotonic():
                    place.mend()
            well = [place for place in self.places if not place.mend_at]
            if len(self.places) - len(well) < 3:
                # A broker takes long to start, and nothing streams meanwhile.
                rng.choices(well, [0.3 if place.kind == "kafka" else 1 for place in well])[0].harm(rng)
                blows += 1
        for place in self.places:
            place.mend()
        return blows


@pytest.fixture
def fleet(tmp_path):
    fleet = Fleet(tmp_path)
    yield fleet
    for place in fleet.places:
        place.process.kill()


def keep_uploading(fleet, table, stopping, rng):
    """Sends each file until it is acknowledged, to any controller, under one key."""
    for number in itertools.takewhile(lambda _: not stopping.wait(0.2), itertools.count()):
        data = to_arrow(table.schema, events(days_ago(rng.randrange(2, 6)), seed=number))

        def is_acknowledged(data=data, key=f"file-{number}"):
            with suppress(OSError, http.client.HTTPException):
                return (
                    rng.choice(fleet.controllers).upload(table.name, "rows.parquet", file_bytes(data), key=key).status
                    == 200
                )

        wait_until(is_acknowledged, "a file is acknowledged", timeout=600)
        table.loaded.append(data)


def keep_retrying(fleet, stopping):
    """Chance can lay several kills to one subtask. An operator would release it."""
    while not stopping.wait(10):
        for api in fleet.controllers:
            with suppress(OSError, http.client.HTTPException):
                api.request("POST", "/tasks/retry")


def test_every_acknowledged_row_is_there_once_and_key_counts_are_exact(fleet, tmp_path, pytestconfig):
    seed = pytestconfig.getoption("chaos_seed")
    fleet.wait_until_whole()
    often = {"schedule": "0/5 * * * * ?"}
    files = Table(fleet, make_schema("files"), make_config("files", daily_rollup() | often))
    streams = [FedTable(fleet, "appends", fleet.kafka), FedTable(fleet, "upserts", fleet.kafka, upserts=True)]
    compaction = often | {"bufferTimePeriod": "0d", "invalidRecordsThresholdCount": "1"}
    streams[1].config["task"]["taskTypeConfigsMap"] = {"UpsertCompactionTask": compaction}
    streams[1].save_config().json()
    uploads_end, retries_end = threading.Event(), threading.Event()

    with ThreadPoolExecutor() as threads:
        try:
            uploader = threads.submit(keep_uploading, fleet, files, uploads_end, random.Random(seed))
            threads.submit(keep_retrying, fleet, retries_end)
            blows = fleet.storm(pytestconfig.getoption("chaos_seconds"), random.Random(seed))
            fleet.wait_until_whole()
            uploads_end.set()
            uploader.result()
            for table in streams:
                table.assert_complete(tmp_path)
            wait_until(
                lambda: set(files.skipped().values()) == {"ALREADY_MERGED"} and not files.planned(), "all is merged"
            )
        finally:
            for event in (uploads_end, retries_end, *(table.stopping for table in streams)):
                event.set()

    files.assert_holds(DAILY_SUMS)
    for table in (files, *streams):
        assert_readers_agree(table)
    assert fleet.api.get("/tasks/parked") == []
    records = sum(sum(table.offsets()) for table in streams)
    print(f"{blows} blows; {len(files.loaded)} files and {records} records are each there once")
