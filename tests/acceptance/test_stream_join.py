"""StreamJoinTask on a real Kafka: its rows, its changelog, and what it refuses."""

import json

import pytest

from api import wait_until
from health_server import metric
from joins import COLUMNS, GRACE, JOIN, SECOND, SIDES, START, JoinTable, join_config
from kafka import Message
from tables import make_schema


@pytest.fixture
def join_table(cluster, kafka, table_name):
    yield lambda settings=None, **options: JoinTable(cluster, table_name, kafka, settings, **options)
    cluster.api.request("DELETE", f"/tables/{table_name}")


def halted(table):
    return wait_until(lambda: [each for each in table.status()["partitions"] if each["state"] == "HALTED"], "it halts")


@pytest.mark.parametrize("join_type", ["inner", "left", "outer"])
def test_a_join_with_late_and_unmatched_records_equals_duckdbs(cluster, join_table, join_type):
    table = join_table({"joinType": join_type}, partitions=3, tableType="REALTIME")
    for seed in range(3):
        table.send(table.seeded(seed, 2000))
        table.wait_until_read()
    assert table.waiting() > 100
    table.close_windows()
    table.assert_joined()
    late = [metric(minion.api, "tamp_join_late_records_total", table=table.name) for minion in cluster.minions]
    assert sum(late) > 100


def test_records_within_the_grace_period_make_a_plain_window_join(join_table):
    table = join_table(partitions=2)
    table.send(table.seeded(0, 5000, longest_delay=GRACE))
    table.close_windows()
    table.assert_joined(on_time_only=True)


def test_an_unmatched_record_waits_for_its_window_and_comes_with_its_headers(join_table):
    table = join_table()
    table.send([table.record("left", "k1", START), table.record("right", "k2", START + 30 * SECOND)])
    table.wait_until_read()
    assert (table.waiting(), table.segments()) == (2, [])
    table.send([table.record("right", "k3", START + 30 * SECOND + 1)])
    table.wait_until_read()
    assert table.rows("left_id", "right_id", "__header$trace", "ts") == [(0, None, "left0", START)]


def test_a_silent_topic_holds_no_window_open_for_ever(join_table):
    table = join_table({"joinType": "left", "idlePeriod": "1s", "changelog.topic": ""})
    table.send([table.record("left", "k1", START), table.record("left", "k2", START + 60 * SECOND)])
    wait_until(table.segments, "the first window closes")
    assert (table.rows("left_id", "__header$campaign"), table.waiting()) == ([(0, "left0")], 1)
    assert table.states()[0]["changelog"]["topic"].startswith(f"tamp-join-{table.name}-")


def test_the_changelog_has_plain_lists_with_their_headers_beside_them(kafka, join_table):
    table = join_table()
    sent = [Message("{}", "k", 0, headers, START) for headers in ({"a": "xy"}, None, {"b": None})]
    kafka.produce(table.topics["left"], sent)
    kafka.produce(table.topics["right"], [Message("{ }", "other", 0, None, START)])
    table.wait_until_read()

    changelog = table.block["changelog.topic"]
    assert kafka.topic_settings(changelog).items() >= {"cleanup.policy": "delete", "retention.ms": "-1"}.items()
    latest = {message.key(): message for message in kafka.consume(changelog)}
    right, left = (latest[key] for key in sorted(latest))
    clock = bytes(START >> shift & 127 | (128 if shift < 35 else 0) for shift in range(0, 42, 7))
    assert (left.key(), right.key()) == (b"\1" + START.to_bytes(8) + b"k", b"\0" + START.to_bytes(8) + b"other")
    assert left.value() == b"\1\3" + b"".join(b"\x0b\1\0" + bytes([offset]) + clock + b"{}" for offset in range(3))
    assert right.value() == b"\1\1" + b"\x0c\0\0\0" + clock + b"{ }"
    assert dict(left.headers())["tamp.join.headers"] == b"\5\1a\3xy" + b"\0" + b"\3\1b\0"
    assert "tamp.join.headers" not in dict(right.headers())
    attempts = {dict(message.headers())["tamp.join.attempt"].decode() for message in (left, right)}
    assert table.states()[0]["changelog"]["attempt"] in attempts


def test_the_changelog_stays_in_proportion_to_the_store(kafka, join_table):
    table = join_table()
    for seed in range(12):
        table.send(table.seeded(seed, 500))
        table.wait_until_read()
    changelog = table.block["changelog.topic"]
    [start], [end] = kafka.start_offsets(changelog), kafka.end_offsets(changelog)
    assert end > 4000
    assert end - start < 3000


def test_unequal_partition_counts_are_refused(api, kafka, table_name, join_table):
    topics = {"left": kafka.create_topic(partitions=2), "right": kafka.create_topic(partitions=3)}
    api.post("/schemas", make_schema(table_name, **COLUMNS))
    reply = api.request("POST", "/tables", join_config(table_name, kafka, topics))
    reply.assert_error(400, JOIN, topics["left"], "has 2 partition(s)", topics["right"], "has 3")

    table = join_table()
    table.send([table.record("left", "k0", START)])
    table.wait_until_read()
    kafka.grow_topic(table.topics["left"], 2)
    [error] = wait_until(lambda: table.status()["errors"], "the join stops")
    assert "the same number in both" in error
    kafka.grow_topic(table.topics["right"], 2)
    table.partition_count = 2
    table.send(table.seeded(0, 500))
    table.close_windows()
    table.assert_joined()


@pytest.mark.parametrize(
    ("settings", "causes"),
    [
        ({"joinType": "cross"}, ["joinType", "inner, left, outer"]),
        ({"windowPeriod": ""}, ["windowPeriod is required"]),
        ({"gracePeriod": "-1s"}, ["gracePeriod", "negative"]),
        ({"store.format": "V2"}, ["store.format", "HEADERS, PLAIN"]),
        ({"right.topic": "a"}, ["right.topic", "already uses"]),
        ({"changelog.topic": "b"}, ["changelog.topic", "already uses"]),
        ({"left.topic": "a b"}, ["left.topic", "not the name of a Kafka topic"]),
        ({"broker.list": "nowhere"}, ["broker.list", "host:port"]),
        ({"client.prop.plugin.library.paths": "x"}, ["plugin.library.paths", "not allowed"]),
    ],
)
def test_a_bad_setting_is_refused_by_name(api, kafka, table_name, settings, causes):
    api.post("/schemas", make_schema(table_name, **COLUMNS))
    config = join_config(table_name, kafka, {"left": "a", "right": "b"}, settings)
    api.request("POST", "/tables", config).assert_error(400, JOIN, *causes)


def test_a_compacted_changelog_is_refused(api, kafka, table_name):
    compacted = kafka.create_topic(config={"cleanup.policy": "compact"})
    config = join_config(
        table_name, kafka, {side: kafka.create_topic() for side in SIDES}, {"changelog.topic": compacted}
    )
    api.post("/schemas", make_schema(table_name, **COLUMNS))
    api.request("POST", "/tables", config).assert_error(400, compacted, "cleanup.policy")


def test_a_topic_with_other_records_is_not_taken_for_a_changelog(kafka, join_table):
    theirs = kafka.create_topic()
    kafka.produce(theirs, [{"precious": True}])
    table = join_table({"changelog.topic": theirs}, partitions=2)
    table.send([table.record("left", "k1", START)])  # To the partition that theirs lacks.
    table.wait_for_failure(theirs, "a topic of its own")
    assert (kafka.start_offsets(theirs), kafka.end_offsets(theirs)) == ([0], [1])


def test_a_record_that_is_not_json_halts_its_partition_until_it_is_skipped(kafka, join_table):
    table = join_table()
    table.send([table.record(side, "k1", START) for side in SIDES])
    kafka.produce(table.topics["right"], [Message(b"{broken", "k1", 0, timestamp=START), Message(None, "k1", 0)])
    table.send([table.record("right", "k1", START)])
    [partition] = halted(table)
    assert (partition["topic"], partition["nextOffset"]) == (table.topics["right"], 1)
    assert "not valid JSON" in partition["reason"]
    table.api.post(f"/tables/{table.name}/resumeConsumption", consumeFrom=2, partitions=0, topic=partition["topic"])
    table.close_windows()
    table.assert_joined()
    assert sum(each["nullValues"] for each in table.status()["partitions"]) == 1


def test_a_timestamp_in_microseconds_halts_and_closes_no_window(kafka, join_table):
    table = join_table()
    table.send([table.record("right", "k1", START)])
    table.wait_until_read()
    kafka.produce(table.topics["left"], [Message({}, "k2", 0, timestamp=START * 1000)])
    [partition] = halted(table)
    assert "maxFuturePeriod" in partition["reason"]
    assert table.waiting() == 1


def test_a_row_that_breaks_the_schema_halts_and_can_go_to_the_dead_letters(kafka, join_table):
    table = join_table()
    kafka.produce(table.topics["left"], [Message({"left_id": "many"}, "bad", 0, {"via": "web"}, START)])
    kafka.produce(table.topics["right"], [Message({"right_id": 7}, "bad", 0, {"via": "app"}, START)])
    table.send([table.record(side, "k1", START) for side in SIDES])
    [partition] = halted(table)
    assert all(part in partition["reason"] for part in ("left_id", "many", *table.topics.values(), "continueOnError"))

    table.config["ingestionConfig"] = {"continueOnError": True}
    table.save_config().json()
    table.close_windows()
    table.assert_joined()
    files = table.files()[0].parent.glob("_tamp/dead-letters/*.jsonl")
    letters = {letter["topic"]: letter["headers"] for letter in (json.loads(file.read_text()) for file in files)}
    headers = [[{"name": "via", "value": via}] for via in ("web", "app")]
    assert letters == dict(zip(table.topics.values(), headers, strict=True))
