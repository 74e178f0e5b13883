"""Records from a real broker into tables, judged by DuckDB."""

import json
import random
import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from api import wait_until
from kafka import Message, results, stream_parts
from tables import HOUR, assert_same_rows, column, days_ago, event, events, make_config, make_schema, to_arrow
from test_upsert_load import KeyedTable, newest

START = days_ago(3)
RESET = "stream.kafka.consumer.prop.auto.offset.reset"
KEYED = {"primaryKeyColumns": ["page"]}
FULL = {"upsertConfig": {"mode": "FULL"}}


class StreamTable(KeyedTable):
    def partitions(self):
        return self.api.get(f"/tables/{self.name}/pauseStatus")["partitions"]

    def wait_for_offsets(self, *offsets):
        wait_until(lambda: [each["nextOffset"] for each in self.partitions()] == [*offsets], f"it is at {offsets}")

    def wait_for_halt(self, code):
        """Returns the first partition that is halted for that."""
        return wait_until(lambda: next((p for p in self.partitions() if p["reasonCode"] == code), None), code)

    def control(self, action, **query):
        self.api.post(f"/tables/{self.name}/{action}Consumption", **query)

    def assert_has(self, rows, query="FROM inputs"):
        assert_same_rows(self.files(), query, to_arrow(self.schema, rows))

    def assert_shows(self, rows, folder, query):
        self.loaded = [to_arrow(self.schema, rows)]
        self.assert_live(folder, query)

    def dead_letters(self):
        files = self.files()[0].parent.glob("_tamp/dead-letters/*.jsonl")
        letters = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
        return sorted(letters, key=lambda letter: letter["offset"])


@pytest.fixture
def topic(kafka):
    return kafka.create_topic()


@pytest.fixture
def stream_table(cluster, kafka, table_name):
    """Makes a table that reads `topic` with `settings`. `parts` replace those of its config."""

    def make(topic, settings=None, schema=None, ingestion=None, **parts):
        parts = stream_parts(kafka.stream_config(topic, settings), **(ingestion or {})) | parts
        return StreamTable(cluster, make_schema(table_name, **(schema or {})), make_config(table_name, **parts))

    yield make
    cluster.api.request("DELETE", f"/tables/{table_name}_REALTIME")


def numbered(first, end):
    return [event(START + number, clicks=number) for number in range(first, end)]


def updates(count, seed=0):
    """Rows for a few pages, out of order and with many ties."""
    rng = random.Random(seed)
    return [event(START + rng.randrange(20), str(rng.randrange(40)), rng.randrange(100)) for _ in range(count)]


def by_page(rows):
    return [Message(row, key=row["page"]) for row in rows]


def test_a_backlog_arrives_in_segments_of_the_flush_size_without_waiting(kafka, stream_table):
    topic = kafka.create_topic(partitions=2)
    rows = events(START, 500)
    kafka.produce(topic, rows)
    settings = {"realtime.segment.flush.threshold.rows": "100", "stream.commit.interval": "1h"}
    table = stream_table(topic, settings, task={"taskTypeConfigsMap": {"MinorCompactionTask": {"enabled": "false"}}})
    table.wait_for_offsets(250, 250)
    table.assert_has(rows)
    assert sorted((*segment["name"].split("__")[:3], segment["rows"]) for segment in table.segments()) == [
        (table.raw_name, partition, offset, size)
        for partition in "01"
        for offset, size in (("0", 100), ("100", 100), ("200", 50))
    ]


def test_the_old_config_location_works_and_a_topic_may_come_after_its_table(kafka, stream_table, table_name):
    settings = kafka.stream_config(table_name, {RESET: "largest"})
    table = stream_table(table_name, ingestionConfig={}, tableIndexConfig={"streamConfigs": settings})
    wait_until(lambda: table.api.get(f"/tables/{table.name}/pauseStatus")["errors"], "the topic is missed")
    kafka.create_topic(table_name)
    kafka.produce(table_name, numbered(0, 10))
    table.wait_for_offsets(10)
    table.assert_has(numbered(0, 10))


def test_two_topics_fill_partitions_of_their_own(kafka, stream_table):
    topics = [kafka.create_topic(), kafka.create_topic()]
    kafka.produce(topics[0], numbered(0, 5))
    kafka.produce(topics[1], numbered(5, 10))
    table = stream_table(topics[0], **stream_parts(*map(kafka.stream_config, topics)))
    table.wait_for_offsets(5, 5)
    table.assert_has(numbered(0, 10))
    assert {name.split("__")[1] for name in table.segment_names()} == {"0", "10000"}


@pytest.mark.parametrize(("start", "first"), [("largest", 3), ("2h", 2), ("instant", 1)])
def test_a_table_starts_where_it_is_told(kafka, topic, stream_table, start, first):
    now = int(time.time() * 1000)
    times = [now - hours * HOUR for hours in (5, 3, 1)]
    kafka.produce(topic, [Message(row, timestamp=at) for row, at in zip(numbered(0, 3), times, strict=True)])
    instant = datetime.fromtimestamp((now - 4 * HOUR) // 1000, UTC).isoformat()
    table = stream_table(topic, {RESET: instant if start == "instant" else start})
    table.wait_for_offsets(3)
    kafka.produce(topic, numbered(3, 5))
    table.wait_for_offsets(5)
    table.assert_has(numbered(first, 5))


SUMS = "SELECT page, 'SE' AS country, sum(clicks) AS clicks, 0.5 AS revenue, max(ts) AS ts FROM inputs GROUP BY page"
FIRSTS = "SELECT * EXCLUDE (arrival) FROM inputs QUALIFY row_number() OVER (PARTITION BY page ORDER BY arrival) = 1"


@pytest.mark.parametrize(
    ("config", "in_order", "query"),
    [
        (FULL, False, newest("page", "ts")),
        ({"upsertConfig": {"mode": "PARTIAL", "partialUpsertStrategies": {"clicks": "INCREMENT"}}}, True, SUMS),
        ({"dedupConfig": {"dedupEnabled": True}}, False, FIRSTS),
    ],
    ids=["upsert", "partial", "dedup"],
)
def test_a_keyed_table_shows_one_row_for_each_key(kafka, stream_table, tmp_path, config, in_order, query):
    topic = kafka.create_topic(partitions=2)
    rows = sorted(updates(600), key=lambda row: row["ts"]) if in_order else updates(600)
    kafka.produce(topic, by_page(rows))
    settings = {"realtime.segment.flush.threshold.rows": "120"}
    table = stream_table(topic, settings, KEYED, tableIndexConfig={"nullHandlingEnabled": True}, **config)
    table.wait_for_offsets(*kafka.end_offsets(topic))
    table.assert_shows(rows, tmp_path, query)


def test_keys_headers_and_metadata_come_from_the_record(kafka, stream_table):
    topic = kafka.create_topic(partitions=2)
    types = {"__key": "STRING", "__header$via": "STRING", "__header$raw": "BYTES", "__metadata$offset": "LONG"}
    types |= {"__metadata$partition": "INT", "__metadata$recordTimestamp": "STRING"}
    schema = {"dimensionFieldSpecs": [column(*each) for each in types.items()], "metricFieldSpecs": []}
    headers = [("via", "first"), ("raw", b"\xff\x00"), ("via", "last")]
    value = {"ts": START, "__key": "forged", "key": "other"}
    kafka.produce(topic, [Message(value, "k", 1, headers, START + 1), Message(value, None, 1, None, START + 2)])
    table = stream_table(topic, schema=schema)
    table.wait_for_offsets(0, 2)
    expected = [("k", "last", b"\xff\x00", 0, 1, str(START + 1)), (None, None, None, 1, 1, str(START + 2))]
    table.assert_has([dict(zip(types, row, strict=True), ts=START) for row in expected])


def test_a_record_column_of_the_wrong_type_is_refused(api, kafka, topic, table_name):
    api.post("/schemas", make_schema(table_name, dimensionFieldSpecs=[column("__metadata$offset", "INT")]))
    config = make_config(table_name, **stream_parts(kafka.stream_config(topic)))
    api.request("POST", "/tables", config).assert_error(400, "__metadata$offset", "LONG")


def test_read_committed_skips_aborted_records_and_waits_for_open_transactions(kafka, topic, stream_table):
    table = stream_table(topic, {"stream.kafka.isolation.level": "read_committed"})
    with kafka.transaction() as produce:
        produce(topic, numbered(0, 3))
    with kafka.transaction(abort=True) as produce:
        produce(topic, numbered(100, 104))
    table.wait_for_offsets(9)
    kafka.produce(topic, numbered(3, 4))
    with kafka.transaction() as produce:
        produce(topic, numbered(4, 6))
        kafka.produce(topic, numbered(6, 7))
        table.wait_for_offsets(10)
        table.assert_has(numbered(0, 4))
    table.wait_for_offsets(14)
    table.assert_has(numbered(0, 7))


def test_a_compacted_topic_is_read_across_its_gaps(kafka, stream_table, tmp_path):
    eager = ConfigEntry("log.cleaner.backoff.ms", "200", incremental_operation=AlterConfigOpType.SET)
    results(kafka.admin.incremental_alter_configs([ConfigResource("broker", "1", incremental_configs=[eager])]))
    config = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0.01"}
    topic = kafka.create_topic(config=config)
    rows = [event(START + number, str(number % 5), number) for number in range(201)]
    kafka.produce(topic, [Message(row, row["page"], timestamp=row["ts"]) for row in rows[:200]])
    kafka.produce(topic, by_page(rows[200:]))
    [folder] = kafka.folder.glob(f"*/{topic}-0")

    def is_compacted():
        with suppress(FileNotFoundError):  # The cleaner swaps the file.
            return b'"clicks": 100,' not in (folder / f"{0:020}.log").read_bytes()

    wait_until(is_compacted, "Kafka compacts the topic")
    table = stream_table(topic, schema=KEYED, **FULL)
    table.wait_for_offsets(201)
    table.assert_shows(rows, tmp_path, newest("page", "ts"))
    assert sum(segment["rows"] for segment in table.segments()) < len(rows)


def test_null_values_are_skipped_and_counted(kafka, topic, stream_table):
    kafka.produce(topic, [Message(None, "home"), *numbered(0, 2), Message(None, "home")])
    table = stream_table(topic)
    table.wait_for_offsets(4)
    table.assert_has(numbered(0, 2))
    assert table.partitions()[0]["nullValues"] == 2


def test_a_null_value_deletes_its_key_until_a_newer_record_comes(kafka, topic, stream_table, tmp_path):
    schema = KEYED | {"dimensionFieldSpecs": [column("page", "STRING"), column("gone", "BOOLEAN")]}
    upsert = {"mode": "FULL", "deleteRecordColumn": "gone"}
    table = stream_table(topic, {"onNullValue": "delete"}, schema, upsertConfig=upsert)
    future = days_ago(-30)
    kafka.produce(topic, by_page([event(START, "a"), event(future, "b"), event(START, "c"), event(START, "d")]))
    kafka.produce(topic, [Message(None, key) for key in ("a", "b", {"page": "c"}, "new")])
    table.wait_for_offsets(8)
    assert table.live(tmp_path, "page") == [("d",)]
    kafka.produce(topic, by_page([event(START + 1, "a"), event(START - 1, "c"), event(START, "new")]))
    table.wait_for_offsets(11)
    assert table.live(tmp_path, "page", "ts") == [("a", START + 1), ("d", START), ("new", START)]


def test_an_added_partition_is_read_from_its_start(kafka, topic, stream_table):
    table = stream_table(topic, {RESET: "largest"})
    table.wait_for_offsets(0)
    table.control("pause")
    kafka.grow_topic(topic, 2)
    kafka.produce(topic, numbered(0, 6))
    table.control("resume")
    table.wait_for_offsets(3, 3)
    table.assert_has(numbered(0, 6))


def test_an_added_partition_halts_an_upsert_table(kafka, topic, stream_table):
    kafka.produce(topic, by_page(numbered(0, 3)))
    table = stream_table(topic, schema=KEYED, **FULL)
    table.wait_for_offsets(3)
    kafka.grow_topic(topic, 2)
    assert "2 partition(s)" in table.wait_for_halt("PARTITIONS_CHANGED")["reason"]


def test_files_and_records_meet_in_an_upsert_table_with_as_many_partitions(kafka, stream_table, tmp_path):
    topic = kafka.create_topic(partitions=2)
    functions = {"columnPartitionMap": {"page": {"functionName": "Modulo", "numPartitions": 2}}}
    table = stream_table(topic, schema=KEYED, tableIndexConfig={"segmentPartitionConfig": functions}, **FULL)
    before, streamed, after = (updates(100, seed) for seed in range(3))
    table.load(before)
    kafka.produce(topic, [Message(row, partition=int(row["page"]) % 2) for row in streamed])
    table.wait_for_offsets(*kafka.end_offsets(topic))
    table.load(after)
    table.assert_shows(before + streamed + after, tmp_path, newest("page", "ts"))


def test_a_file_is_refused_by_an_upsert_table_with_other_partitions(kafka, stream_table):
    table = stream_table(kafka.create_topic(partitions=2), schema=KEYED, **FULL)
    table.wait_for_offsets(0, 0)
    table.upload("a.csv", f"page,ts\na,{START}\n".encode()).assert_error(400, "2 partitions")


def test_an_unknown_field_is_reported_by_name(kafka, topic, stream_table):
    kafka.produce(topic, [event(START), event(START, referrer="x"), event(START, referrer="y")])
    table = stream_table(topic)
    table.wait_for_offsets(3)
    table.assert_has([event(START)] * 3)
    samples = {name: value for name, value in table.api.metrics().items() if table.name in name}
    assert [value for name, value in samples.items() if 'field="referrer"' in name] == [2]


def test_an_unknown_field_halts_until_the_schema_has_it(kafka, topic, stream_table):
    rows = [event(START), event(START, referrer="x")]
    kafka.produce(topic, rows)
    table = stream_table(topic, {"onUnknownField": "halt"})
    halted = table.wait_for_halt("UNKNOWN_FIELD")
    assert (halted["nextOffset"], "'referrer'" in halted["reason"]) == (1, True)
    table.schema["dimensionFieldSpecs"].append(column("referrer", "STRING"))
    table.api.put(f"/schemas/{table.raw_name}", table.schema)
    table.wait_for_offsets(2)
    table.assert_has(rows)


def test_a_bad_record_halts_until_it_is_skipped_or_may_become_a_dead_letter(kafka, topic, stream_table):
    garbage = Message(b"\xff{", "k", headers={"h": "v"}, timestamp=START)
    unfit = event(START, clicks="many")
    kafka.produce(topic, [*numbered(0, 2), "{broken", *numbered(2, 3), unfit, garbage, *numbered(3, 5)])
    table = stream_table(topic)
    assert "offset 2 cannot be stored: the value is not valid JSON" in table.wait_for_halt("BAD_RECORD")["reason"]
    table.assert_has(numbered(0, 2))
    table.control("resume", consumeFrom=3)
    table.wait_for_offsets(4)
    assert "column 'clicks': 'many' is not a number" in table.wait_for_halt("BAD_RECORD")["reason"]

    table.config["ingestionConfig"]["continueOnError"] = True
    table.save_config().json()
    table.wait_for_offsets(8)
    table.assert_has(numbered(0, 5))
    assert table.partitions()[0]["deadLetters"] == 2
    first, second = table.dead_letters()
    assert (first["offset"], first["value"]) == (4, json.dumps(unfit))
    assert "UTF-8" in second.pop("cause")
    assert second == {
        "formatVersion": 1,
        "topic": topic,
        "partition": 0,
        "offset": 5,
        "timestamp": START,
        "key": "k",
        "headers": [{"name": "h", "value": "v"}],
        "valueHex": "ff7b",
    }


def paused_after_100(kafka, topic, stream_table, policy):
    kafka.produce(topic, numbered(0, 100))
    table = stream_table(topic, {"onLostOffsets": policy})
    table.wait_for_offsets(100)
    table.control("pause")
    return table


@pytest.mark.parametrize("policy", ["halt", "skip"])
def test_expired_offsets_are_reported_lost(kafka, topic, stream_table, policy):
    table = paused_after_100(kafka, topic, stream_table, policy)
    kafka.produce(topic, numbered(100, 200))
    kafka.delete_records(topic, before=150)
    table.control("resume")
    if policy == "halt":
        assert "offsets 100-149 were lost" in table.wait_for_halt("OFFSETS_LOST")["reason"]
        table.assert_has(numbered(0, 100))
        table.control("resume", consumeFrom="smallest")
    table.wait_for_offsets(200)
    table.assert_has(numbered(0, 100) + numbered(150, 200))
    assert table.partitions()[0]["lost"] == {"firstOffset": 100, "lastOffset": 149}


def test_offsets_that_expire_after_they_were_read_are_no_loss(kafka, topic, stream_table):
    table = paused_after_100(kafka, topic, stream_table, "halt")
    kafka.produce(topic, numbered(100, 110))
    kafka.delete_records(topic, before=100)
    table.control("resume")
    table.wait_for_offsets(110)
    assert table.partitions()[0]["lost"] is None


@pytest.mark.parametrize(("policy", "count"), [("halt", 20), ("halt", 150), ("skip", 20), ("skip", 150)])
def test_a_recreated_topic_is_detected_and_read_from_its_start(kafka, topic, stream_table, policy, count):
    table = paused_after_100(kafka, topic, stream_table, policy)
    kafka.delete_topic(topic)
    kafka.create_topic(topic)
    kafka.produce(topic, numbered(1000, 1000 + count))
    table.control("resume")
    if policy == "halt":
        assert "from offset 100 on is lost" in table.wait_for_halt("TOPIC_REPLACED")["reason"]
        table.assert_has(numbered(0, 100))
        table.control("resume", consumeFrom="smallest")
    table.wait_for_offsets(count)
    table.assert_has(numbered(0, 100) + numbered(1000, 1000 + count))


def test_one_tables_bad_client_setting_does_not_hold_another_on_the_same_cluster(cluster, kafka, topic, stream_table):
    good = stream_table(topic)
    settings = {"stream.kafka.consumer.prop.broker.address.family": "v6", "stream.kafka.fetch.timeout.millis": "300"}
    name = f"{good.raw_name}Bad"
    bad = StreamTable(
        cluster, make_schema(name), make_config(name, **stream_parts(kafka.stream_config(topic, settings)))
    )
    try:
        wait_until(lambda: bad.api.get(f"/tables/{bad.name}/pauseStatus")["errors"], "the bad table says why")
        for count in (1, 2, 3):
            kafka.produce(topic, [event(START)])
            good.wait_for_offsets(count)
            [target] = [each for each in good.api.get("/health/targets") if each["address"] == kafka.address]
            assert target["status"] == "HEALTHY"
    finally:
        bad.api.delete(f"/tables/{bad.name}")
