"""MinorCompactionTask keeps a stream's segments few, and the other tasks and routes take those segments rightly."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from api import MERGE, wait_until
from kafka import Message, stream_parts
from servers import run_tamp
from tables import DAILY_SUMS, assert_same_rows, column, daily_rollup, days_ago, events, to_arrow

MINOR = "MinorCompactionTask"
OFF = {MINOR: {"enabled": "false"}}
ORDERS = {
    "dimensionFieldSpecs": [column("id", "LONG"), column("gone", "BOOLEAN")],
    "metricFieldSpecs": [column("arrival", "LONG")],
}
KEYED = ORDERS | {"primaryKeyColumns": ["id"]}
UPSERT = {"upsertConfig": {"mode": "FULL", "deleteRecordColumn": "gone"}}
VALID = "FROM inputs QUALIFY row_number() OVER (PARTITION BY id ORDER BY ts DESC, arrival DESC) = 1"
LIVE = f"FROM ({VALID}) WHERE NOT gone"
FIRST = "FROM inputs QUALIFY row_number() OVER (PARTITION BY id ORDER BY arrival) = 1"


class Feed:
    """A table, and its topic of two partitions."""

    def __init__(self, kafka, new_table, schema=None, tasks=None, **config):
        self.kafka = kafka
        self.topic = kafka.create_topic(partitions=2)
        parts = stream_parts(kafka.stream_config(self.topic))
        self.table = new_table(schema=schema, task={"taskTypeConfigsMap": tasks or {}}, **parts, **config)
        self.api = self.table.api
        self.path = f"/tables/{self.table.name}"
        self.sent = 0
        self.rng = random.Random(1)

    def commit(self, rows):
        """Sends the rows, an order to the partition of its id, and waits until the table has them."""
        self.kafka.produce(self.topic, [Message(row, partition=row.get("id", n) % 2) for n, row in enumerate(rows)])
        self.table.loaded.append(to_arrow(self.table.schema, rows))
        self.sent += len(rows)
        self.api.post(f"{self.path}/forceCommit")
        wait_until(lambda: self.committed() == self.sent, "the rows are committed")

    def committed(self):
        return sum(partition["nextOffset"] or 0 for partition in self.api.get(f"{self.path}/pauseStatus")["partitions"])

    def commit_orders(self, commits):
        """Each has a new order for either partition, and updates, late ones and deletes to a few others."""
        for _ in range(commits):
            ids = [1000 + self.sent, 1001 + self.sent, *(self.rng.randrange(60) for _ in range(20))]
            times = [days_ago(1) + self.sent + self.rng.randrange(100) for _ in ids]
            self.commit(
                [
                    {"id": key, "gone": self.rng.random() < 0.1, "arrival": self.sent + n, "ts": times[n]}
                    for n, key in enumerate(ids)
                ]
            )

    def plan(self):
        return self.api.get(f"{self.path}/plan", taskType=MINOR)

    def wait_until_at_rest(self):
        def is_at_rest():
            plan = self.plan()
            return not plan["subtasks"] and all(skip["reason"] == "BELOW_THRESHOLD" for skip in plan["skipped"])

        wait_until(is_at_rest, "no minor compaction is left")

    def run(self, task_type):
        task = self.api.post("/tasks/schedule", taskType=task_type, tableName=self.table.name)[task_type]
        assert self.api.wait_for_task(task) == "COMPLETED", self.api.subtasks(task)

    def partitions(self):
        return sorted(segment["partition"] for segment in self.table.segments())

    def assert_shows(self, query, folder):
        """Returns the rows."""
        export = folder / f"export-{self.table.snapshot()['version']}.parquet"
        result = run_tamp("export", self.table.name, "--controller", self.api.url, "--output", export)
        assert result.returncode == 0, result.stderr
        assert_same_rows([export], query, pa.concat_tables(self.table.loaded))
        return pq.read_table(export).to_pylist()

    def assert_recount_agrees(self, rows):
        self.run("KeyCountTask")
        counts = self.api.get(f"{self.path}/keyCount")
        assert counts["partitions"] == {str(p): sum(row["id"] % 2 == p for row in rows) for p in (0, 1)}
        assert (counts["audit"]["drift"], counts["audit"]["keysInSeveralPartitions"]) == (0, 0)


@pytest.fixture
def feed(kafka, new_table):
    return lambda *args, **options: Feed(kafka, new_table, *args, **options)


@pytest.mark.parametrize(
    ("config", "query"),
    [({}, "FROM inputs"), (UPSERT, LIVE), ({"dedupConfig": {"dedupEnabled": True}}, FIRST)],
    ids=["append", "upsert", "dedup"],
)
def test_many_small_commits_become_few_segments_with_the_same_rows(feed, tmp_path, config, query):
    orders = feed(KEYED, **config)

    orders.commit_orders(17)
    orders.wait_until_at_rest()

    assert set(orders.partitions()) == {0, 1}
    assert max(orders.partitions().count(partition) for partition in (0, 1)) <= 9
    rows = orders.assert_shows(query, tmp_path)
    for segment in orders.table.segments():
        stored = pq.read_table(segment["uri"]).to_pydict()
        assert stored["arrival"] == sorted(stored["arrival"])
        assert {key % 2 for key in stored["id"]} == {segment["partition"]}
    assert "FAILED" not in orders.api.get(f"/tasks/{MINOR}/{orders.table.name}/state").values()
    if config:
        orders.assert_recount_agrees(rows)
    else:
        keys = len({row["id"] for row in rows})
        wait_until(lambda: orders.api.get(f"{orders.path}/keyCount")["keyCount"] == keys, "the keys are counted")


def test_it_can_be_turned_off_and_on_again(feed):
    orders = feed(ORDERS, OFF)
    orders.commit_orders(10)
    assert len(orders.partitions()) >= 20
    assert {skip["reason"] for skip in orders.plan()["skipped"]} == {"DISABLED"}

    orders.table.config["task"]["taskTypeConfigsMap"] = {}
    orders.table.save_config().json()

    wait_until(lambda: orders.partitions() == [0, 1], "each partition is one segment")
    orders.table.assert_holds()


def test_a_table_of_files_can_ask_for_it(new_table):
    table = new_table(task={"taskTypeConfigsMap": {MINOR: {}}})
    table.load_days([1], files_per_day=8)

    wait_until(lambda: len(table.segments()) == 1, "the files are one segment")
    table.assert_holds()


@pytest.mark.parametrize(
    ("task_type", "block"),
    [
        ("UpsertCompactionTask", {"invalidRecordsThresholdCount": "1"}),
        ("UpsertCompactMergeTask", {"tableMaxNumTasks": "2"}),
    ],
    ids=["compaction", "merge"],
)
def test_upsert_compactions_keep_the_topics_partitions(feed, tmp_path, task_type, block):
    orders = feed(KEYED, OFF | {task_type: {"bufferTimePeriod": "0d", **block}}, **UPSERT)
    orders.commit_orders(3)

    orders.run(task_type)

    orders.table.assert_holds(VALID)
    orders.commit_orders(1)
    orders.assert_recount_agrees(orders.assert_shows(LIVE, tmp_path))
    for name in orders.table.segment_names():
        assert "segment.partition.metadata" not in orders.api.get(f"/segments/{orders.table.name}/{name}/metadata")


def test_a_bucket_that_is_ready_is_left_to_the_rollup_which_joins_the_topics_partitions(feed):
    clicks = feed(tasks={MERGE: daily_rollup()})
    for seed in range(8):
        clicks.commit(events(days_ago(3), seed=seed))
    assert len(clicks.partitions()) >= 16
    assert {skip["reason"] for skip in clicks.plan()["skipped"]} == {"READY_FOR_MERGE"}

    clicks.table.merge()

    clicks.table.assert_holds(DAILY_SUMS)
    assert [skip["reason"] for skip in clicks.plan()["skipped"]] == ["ALREADY_MERGED"]
