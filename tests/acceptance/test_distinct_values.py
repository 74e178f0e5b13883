"""DistinctValuesTask on a real Kafka. DuckDB's DISTINCT over the loaded rows judges what arrives."""

import json
import random
from collections import Counter

import duckdb
import pyarrow as pa
import pytest

from api import MERGE, wait_until
from health_server import metric, wait_for_status
from tables import Table, column, daily_rollup, days_ago, event, events, make_config, make_schema
from versions import UPSERT, Versions

DISTINCT, MINOR = "DistinctValuesTask", "MinorCompactionTask"


class FeedTable(Table):
    def __init__(self, host, name, kafka, settings=None, schema=None, tasks=None, **parts):
        self.kafka = kafka
        self.block = {
            "broker.list": kafka.address,
            "topic": kafka.create_topic(partitions=2),
            "columns": "page,country",
        }
        self.block |= settings or {}
        config = make_config(name, task={"taskTypeConfigsMap": {DISTINCT: self.block, **(tasks or {})}}, **parts)
        super().__init__(host, make_schema(name, **(schema or {})), config)

    def states(self):
        return set(self.api.get(f"/tasks/{DISTINCT}/{self.name}/state").values())

    def wait_until_published(self):
        def is_idle():
            version = self.snapshot()["version"]
            plan = self.api.get(f"/tables/{self.name}/plan", taskType=DISTINCT)
            done = self.states() <= {"COMPLETED", "FAILED"}
            return done and not plan["subtasks"] and version == self.snapshot()["version"]

        self.api.post("/tasks/schedule", taskType=DISTINCT, tableName=self.name)
        wait_until(is_idle, "all values are published")

    def messages(self):
        messages = [json.loads(message.value()) for message in self.kafka.consume(self.block["topic"])]
        assert all([*each] == ["table", "column", "value", "count"] and each["table"] == self.name for each in messages)
        return messages

    def received(self):
        counts = Counter()
        for message in self.messages():
            counts[message["column"], message["value"]] += message["count"]
        return counts

    def expected(self):
        rows = duckdb.from_arrow(pa.concat_tables(self.loaded))
        return {
            (name, value): count
            for name in self.block["columns"].split(",")
            for value, count in rows.filter(f"{name} IS NOT NULL").aggregate(f"{name}, count(*)").fetchall()
        }

    def assert_has_every_value(self):
        received, expected = self.received(), self.expected()
        assert received.keys() == expected.keys()
        return received, expected

    def load_skewed(self, files):
        rng = random.Random(len(self.loaded))
        for _ in range(files):
            pages = rng.choices(range(200), [1 / (rank + 1) for rank in range(200)], k=3000)
            self.load([event(days_ago(3), f"page{page}", country=f"c{page % 7}") for page in pages])
            self.wait_until_published()

    def counted(self, name):
        return [metric(minion.api, f"tamp_distinct_{name}_total", table=self.name) for minion in self.host.minions]


@pytest.fixture
def feed_table(cluster, kafka, table_name):
    made = []

    def make(settings=None, **options):
        made.append(FeedTable(cluster, f"{table_name}x{len(made)}", kafka, settings, **options))
        return made[-1]

    yield make
    for table in made:
        cluster.api.request("DELETE", f"/tables/{table.name}", ignoreActiveTasks="true")


def test_values_are_published_as_segments_arrive(feed_table):
    table = feed_table({"columns": "page,country,clicks,revenue"})
    for day in (3, 2):
        table.load(events(days_ago(day)))
        wait_until(lambda: table.received() == table.expected(), "the values and their counts arrive")


def test_the_cache_sends_a_tenth_of_a_skewed_workloads_messages(feed_table):
    plain, cached = feed_table(), feed_table({"seenCacheCapacity": "1000"})
    for table in (plain, cached):
        table.load_skewed(15)
    assert plain.received() == plain.expected()
    received, expected = cached.assert_has_every_value()
    assert all(received[each] <= expected[each] for each in expected)
    sent = len(cached.messages())
    print(f"{len(plain.messages())} messages without the cache, and {sent} with it")
    assert len(plain.messages()) >= 10 * sent
    assert sorted(cached.counted("cache_misses")) == [0, sent]  # One minion did all the work.
    assert sum(cached.counted("cache_hits")) == len(plain.messages()) - sent
    assert sum(cached.counted("cache_evictions")) == sum(plain.counted("cache_misses")) == 0


def test_a_tiny_cache_repeats_values_and_loses_none(feed_table):
    table = feed_table({"seenCacheCapacity": "3"})
    table.load_skewed(4)
    table.assert_has_every_value()
    assert sum(table.counted("cache_evictions")) == len(table.messages()) - 3 > 200


def test_values_that_the_broker_refused_are_sent_again(kafka, feed_table):
    table = feed_table({"seenCacheCapacity": "1000"})
    table.load(events(days_ago(3)))
    table.wait_until_published()
    kafka.configure_topic(table.block["topic"], {"max.message.bytes": "70"})
    table.load([event(days_ago(3), f"new{number}") for number in range(100)])
    wait_until(lambda: "FAILED" in table.states(), "the produce fails")
    assert ("page", "new0") not in table.received()
    kafka.configure_topic(table.block["topic"], {"max.message.bytes": "1000000"})
    table.wait_until_published()
    table.assert_has_every_value()


def test_an_outage_holds_only_the_feed_and_a_merge_meanwhile_loses_no_value(own_cluster, own_kafka):
    broker = own_kafka()
    api = own_cluster.start_controller().api
    own_cluster.start_minion()
    table = FeedTable(own_cluster, "fed", broker, {"seenCacheCapacity": "1000"}, tasks={MERGE: daily_rollup()})
    table.load_skewed(1)
    broker.kill()
    table.load([event(days_ago(3), f"new{number}") for number in range(100)])
    wait_for_status(api, broker.address, "UNHEALTHY")
    assert table.merge()
    assert len(table.segments()) == 1
    broker.start()
    wait_until(lambda: ("page", "new0") in table.received(), "the feed goes on by itself")
    table.wait_until_published()
    table.assert_has_every_value()
    assert metric(api, "tamp_attempts_failed_total") == 0


def test_rows_that_were_only_rewritten_are_not_read_again(feed_table):
    table = feed_table({"schedule": "0 0 1 1 *"}, tasks={MERGE: daily_rollup(), MINOR: {}})
    table.load_days([-1], files_per_day=1)
    table.wait_until_published()
    [first] = table.segment_names()
    while first in table.segment_names():  # Until a compaction has joined its rows with new ones.
        assert len(table.loaded) < 100
        table.load(events(days_ago(-1), seed=len(table.loaded)))
        if task := table.api.post("/tasks/schedule", taskType=MINOR, tableName=table.name)[MINOR]:
            table.api.wait_for_task(task)
    table.load_days([3], files_per_day=2)
    table.wait_until_published()
    assert table.merge()
    assert table.api.get(f"/tables/{table.name}/plan", taskType=DISTINCT)["subtasks"] == []
    assert table.received() == table.expected()


def test_a_replacement_is_published_when_it_is_switched_in(feed_table):
    table = feed_table()
    versions = Versions(table)
    entry = versions.start([], ["staged"])
    versions.upload("staged", [event(days_ago(9), "staged")]).json()
    table.load([event(days_ago(3), "loaded")])
    table.wait_until_published()
    assert ("page", "staged") not in table.received()
    versions.end(entry).assert_empty()
    table.wait_until_published()
    assert table.received() == {("page", "staged"): 1, ("page", "loaded"): 1, ("country", "SE"): 2}


def test_only_an_upsert_tables_live_rows_count(feed_table):
    table = feed_table({"schedule": "0 0 1 1 *", "columns": "country"}, **UPSERT)
    table.load([event(days_ago(3), "home", country="old"), event(days_ago(3), "cart", country="kept")])
    table.load([event(days_ago(2), "home", country="new")])
    table.wait_until_published()
    assert table.received() == {("country", "kept"): 1, ("country", "new"): 1}


def test_every_kind_of_column_becomes_json(feed_table):
    kinds = [column("text", "STRING"), column("tags", "STRING", singleValueField=False), column("flag", "BOOLEAN")]
    schema = {"dimensionFieldSpecs": [*kinds, column("raw", "BYTES")], "metricFieldSpecs": [column("n", "DOUBLE")]}
    table = feed_table({"columns": "text, tags, flag, raw, n"}, schema=schema)
    odd = 'a "b"\\\n\0ø'
    first = {"text": odd, "tags": ["x", "y"], "flag": True, "raw": b"\xff", "n": float("nan"), "ts": days_ago(3)}
    table.load([first, {"text": "", "tags": ["y"], "n": 0.1, "ts": days_ago(3)}])
    table.wait_until_published()
    once = [("text", odd), ("text", ""), ("tags", "x"), ("flag", True), ("raw", "ff"), ("n", "NaN"), ("n", 0.1)]
    assert table.received() == dict.fromkeys(once, 1) | {("tags", "y"): 2}


def test_a_new_column_and_a_feed_that_starts_over_get_all_their_values(feed_table):
    table = feed_table({"columns": "page", "seenCacheCapacity": "1000"})
    table.load(events(days_ago(3)))
    table.wait_until_published()
    table.block["columns"] = "page,country"
    table.save_config().json()
    table.wait_until_published()
    assert table.received() == table.expected()
    table.api.delete(f"/tasks/{DISTINCT}/{table.name}/metadata")
    table.wait_until_published()
    assert table.received() == {each: 2 * count for each, count in table.expected().items()}


def test_starting_over_is_not_undone_by_a_subtask_that_was_waiting(api, feed_table):
    table = feed_table()
    table.load(events(days_ago(3)))
    table.wait_until_published()
    table.block["minionInstanceTag"] = "nobody"
    table.save_config().json()
    table.load([event(days_ago(3), "later")])
    [waiting] = wait_until(
        lambda: api.get(f"/tasks/{DISTINCT}/taskcounts", table=table.name, state="NOT_STARTED"), "it waits"
    )
    api.delete(f"/tasks/{DISTINCT}/{table.name}/metadata")
    assert [subtask["state"] for subtask in api.subtasks(waiting)] == ["DROPPED"]


@pytest.mark.parametrize(
    ("settings", "causes"),
    [
        ({"columns": "page,town"}, ["columns", "town"]),
        ({"columns": ""}, ["columns is required"]),
        ({"topic": ""}, ["topic is required"]),
        ({"broker.list": ""}, ["broker.list is required"]),
        ({"seenCacheCapacity": "-1"}, ["seenCacheCapacity", "-1"]),
        ({"seencachecapacity": "5"}, ["spelled seenCacheCapacity"]),
    ],
)
def test_a_bad_setting_is_refused_by_name(api, kafka, table_name, settings, causes):
    block = {"broker.list": kafka.address, "topic": "values", "columns": "page"} | settings
    api.post("/schemas", make_schema(table_name))
    config = make_config(table_name, task={"taskTypeConfigsMap": {DISTINCT: block}})
    api.request("POST", "/tables", config).assert_error(400, DISTINCT, *causes)
