"""Brokers, minions and controllers die under load. Only work that needs them waits, and each record arrives once."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from api import wait_until
from health_server import metric, targets, wait_for_status
from kafka import Kafka, Message, stream_parts
from tables import DAILY_SUMS, Table, daily_rollup, days_ago, event, events, make_config, make_schema, to_arrow
from test_stream_ingest import FULL, KEYED, StreamTable
from test_upsert_load import newest

INGEST, KEY_COUNT = "StreamIngestTask", "KeyCountTask"
HELD_WITHIN = 10
PROBE_INTERVAL = 5


class FedTable(StreamTable):
    """Reads a topic of two partitions, each of which a thread keeps writing to until `assert_complete`."""

    def __init__(self, host, name, broker, upserts=False, brokers=None):
        self.broker, self.upserts = broker, upserts
        self.topic = broker.create_topic(partitions=2, brokers=brokers)
        self.address = ",".join(sorted(each.address for each in brokers or [broker]))
        stream = broker.stream_config(self.topic, {"stream.kafka.broker.list": self.address})
        config = make_config(name, **stream_parts(stream), **(FULL if upserts else {}))
        super().__init__(host, make_schema(name, **KEYED), config)
        self.stopping = threading.Event()
        self.threads = ThreadPoolExecutor(2)
        self.feeders = [self.threads.submit(self.feed, partition) for partition in range(2)]

    def feed(self, partition):
        """Returns what it wrote. While the broker is down it waits, and the producer repeats nothing."""
        rng, numbers, rows = random.Random(partition), itertools.count(), []
        producer = self.broker.new_producer()
        while not self.stopping.wait(0.05):
            pages = (f"{partition}-{rng.randrange(3000)}" for _ in range(50))
            batch = [event(days_ago(3) + rng.randrange(50), page, next(numbers)) for page in pages]
            self.broker.produce(self.topic, [Message(row, row["page"], partition) for row in batch], producer=producer)
            rows += batch
        return rows

    def offsets(self):
        return [partition["nextOffset"] for partition in self.partitions()] or [0, 0]

    def wait_for_progress(self, partitions=(0, 1)):
        before = self.offsets()
        wait_until(lambda: all(self.offsets()[each] > before[each] for each in partitions), f"{self.name} commits")

    def subtasks(self, task_type):
        tasks = self.api.get(f"/tasks/{task_type}/{self.name}/state")
        return [subtask for task in tasks for subtask in self.api.subtasks(task)]

    def held_count(self):
        """Asks for a key count, so that the table has work even if it has read all that it knows of."""
        self.api.post("/tasks/schedule", taskType=KEY_COUNT, tableName=self.name)
        [held] = wait_until(lambda: [each for each in self.subtasks(KEY_COUNT) if "held" in each], "it is held")
        return held

    def assert_complete(self, folder):
        self.stopping.set()
        written = [feeder.result() for feeder in self.feeders]
        self.wait_for_offsets(*map(len, written))
        rows = [*itertools.chain(*written)]
        self.api.post("/tasks/schedule", taskType=KEY_COUNT, tableName=self.name)
        [(keys,)] = duckdb.from_arrow(to_arrow(self.schema, rows)).aggregate("count(DISTINCT page)").fetchall()
        wait_until(lambda: self.key_count()["keyCount"] == keys, f"{self.name} counts {keys} keys")
        if self.upserts:
            self.assert_shows(rows, folder, newest("page", "ts"))
        else:
            self.assert_has(rows)


@pytest.fixture
def fed_table(own_cluster):
    own_cluster.start_controller()
    own_cluster.start_minion("--slots", 4)
    tables = []

    def make(broker, **options):
        tables.append(FedTable(own_cluster, f"fed{len(tables)}", broker, **options))
        tables[-1].wait_for_progress()
        return tables[-1]

    yield make
    for table in tables:
        table.stopping.set()


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    """A second cluster, which each test leaves running."""
    broker = Kafka(tmp_path_factory.mktemp("kafka"))
    yield broker
    broker.kill()


def assert_nothing_failed(api):
    assert metric(api, "tamp_subtasks_finished_total", outcome="completed") > 0
    assert metric(api, "tamp_attempts_failed_total") == 0
    for outcome in ("failed", "timed_out"):
        assert metric(api, "tamp_subtasks_finished_total", outcome=outcome) == 0


@pytest.mark.parametrize(("harm", "mend", "upserts"), [("kill", "start", True), ("freeze", "thaw", False)])
def test_a_lost_broker_holds_only_its_own_table(own_cluster, kafka, remote, fed_table, tmp_path, harm, mend, upserts):
    api = own_cluster.api
    victim, other = fed_table(remote, upserts=upserts), fed_table(kafka, upserts=not upserts)
    files = Table(own_cluster, make_schema("files"), make_config("files", daily_rollup()))
    files.load_days([3])

    getattr(remote, harm)()
    lost_at = time.monotonic()
    try:
        target = wait_for_status(api, remote.address, "UNHEALTHY")
        assert time.monotonic() - lost_at < HELD_WITHIN
        assert "no broker answers" in target["reason"]
        held = victim.held_count()
        assert held["held"].startswith(f"BROKER {remote.address} is unhealthy: ")
        assert held["attempts"] == 0
        assert [(each["state"], each["reasonCode"]) for each in victim.partitions()] == [("PAUSED", "OUTAGE")] * 2
        other.wait_for_progress()
        files.load(events(days_ago(3), seed=9))
        assert files.merge()
        other.wait_for_progress()
        assert targets(api)[remote.address]["pausedPartitions"] == 2
    finally:
        getattr(remote, mend)()

    remote.wait_for_partitions(victim.topic, 2)
    back_at = time.monotonic()
    wait_for_status(api, remote.address, "HEALTHY")
    victim.wait_for_progress()
    assert time.monotonic() - back_at < 2 * PROBE_INTERVAL

    victim.assert_complete(tmp_path)
    other.assert_complete(tmp_path)
    files.assert_holds(DAILY_SUMS)
    assert_nothing_failed(api)
    assert metric(api, "tamp_health_transitions_total", to="UNHEALTHY") == 1
    assert f"{other.name} pauses" not in own_cluster.controller.log()
    assert metric(api, "tamp_health_paused_partitions") == metric(api, "tamp_health_held_subtasks") == 0


def freeze_at_work(minion, api):
    def is_caught():
        minion.thaw()
        wait_until(lambda: metric(api, "tamp_subtasks", task_type=INGEST, state="running"), "a subtask runs")
        minion.freeze()
        return metric(api, "tamp_subtasks", task_type=INGEST, state="running")

    wait_until(is_caught, "the minion is frozen with a subtask")


def test_killing_the_minion_and_the_controller_loses_and_repeats_nothing(own_cluster, kafka, fed_table, tmp_path):
    tables = [fed_table(kafka), fed_table(kafka, upserts=True)]
    for kills_minion, kills_leader in ((True, False), (False, True), (True, True)):
        minion, leader = own_cluster.minions[-1], own_cluster.controller
        if kills_leader:
            own_cluster.start_controller()
        freeze_at_work(minion, leader.api)
        if kills_leader:
            leader.kill()
            wait_for_status(own_cluster.api, kafka.address, "HEALTHY")
        if kills_minion:
            minion.kill()
            own_cluster.start_minion("--slots", 4)
        else:
            minion.thaw()
        for table in tables:
            table.wait_for_progress()
    for table in tables:
        table.assert_complete(tmp_path)


def test_a_new_leader_probes_before_it_dispatches(own_cluster, remote, fed_table, tmp_path):
    table = fed_table(remote)
    standby = own_cluster.start_controller()
    own_cluster.controller.kill()
    remote.freeze()
    try:
        wait_until(lambda: standby.api.request("GET", "/health/targets").status == 200, "the standby leads")
        held = table.held_count()
        assert remote.address in held["held"]
        assert remote.address not in targets(standby.api), "the first probe of a frozen broker takes its whole deadline"
        wait_for_status(standby.api, remote.address, "UNHEALTHY")
        assert table.held_count()["attempts"] == 0
    finally:
        remote.thaw()
    table.assert_complete(tmp_path)
    assert_nothing_failed(standby.api)


def test_one_lost_broker_of_two_pauses_only_its_own_partition(own_cluster, remote, own_kafka, fed_table, tmp_path):
    api = own_cluster.api
    second = own_kafka(join=remote)
    table = fed_table(remote, brokers=[remote, second])
    for harm, mend in ((second.freeze, second.thaw), (second.kill, second.start)):
        harm()
        wait_until(lambda: table.partitions()[1]["state"] == "PAUSED", "the second partition is paused")
        table.wait_for_progress([0])
        served, paused = table.partitions()
        assert (served["state"], paused["reasonCode"]) == ("CONSUMING", "OUTAGE")
        assert "leader" in paused["reason"]
        count = api.post("/tasks/schedule", taskType=KEY_COUNT, tableName=table.name)[KEY_COUNT]
        assert not count or api.wait_for_task(count) == "COMPLETED"
        mend()
        table.wait_for_progress()
    table.assert_complete(tmp_path)
    assert_nothing_failed(api)
    assert metric(api, "tamp_health_transitions_total", to="UNHEALTHY") == 0
    assert "pauses partition 0" not in own_cluster.controller.log()
