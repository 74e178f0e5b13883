"""Undoing a wrong retention, a wrong delete call and a deleted table, judged by DuckDB and the outside readers."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pytest

from api import wait_until
from kafka import Message, stream_parts
from readers import DELTALAKE, assert_readers_agree, comparable, exported_rows, published
from servers import Cli, assert_within_memory
from tables import (
    DAILY_SUMS,
    DAY,
    Table,
    column,
    daily_rollup,
    days_ago,
    event,
    events,
    make_config,
    make_schema,
    to_arrow,
)
from test_retention import keep
from test_stream_ingest import StreamTable
from test_upsert_load import KeyedTable, newest
from versions import KEYED, UPSERT, Versions, keyed_rows, partitioned


def now():
    return int(time.time() * 1000)


def undelete(table, since="1h", **query):
    return table.api.request("POST", f"/tables/{table.name}/undelete", since=since, **query)


def delete_segments(table, names):
    table.api.delete(f"/segments/{table.name}", type=table.config["tableType"], segments=sorted(names))


def set_retention(table, value, unit, **query):
    table.config["segmentsConfig"] |= keep(value, unit)
    table.save_config(**query).json()


def expire_by_mistake(table):
    """Sets 7 HOURS for 7 DAYS, and waits until all that is older than a day has gone."""
    set_retention(table, 7, "HOURS", force="true")
    table.api.run_retention()
    wait_until(lambda: all(each["endTimeMs"] > days_ago(1) for each in table.segments()), "retention has run")


def last_commit(table):
    commit = table.api.get(f"/tables/{table.name}/history", limit=1)["commits"][0]
    return commit["operation"], commit["caller"], commit["rowsGained"]


def reasons(reply):
    return {each["name"]: each["reason"] for each in reply["skipped"]}


def test_a_retention_of_seven_hours_is_undone_in_an_append_table(cluster, new_table):
    cli = Cli(cluster.url)
    table = new_table(segments=keep(7))
    table.load_days([5, 4, 2], files_per_day=2)
    lost = table.segment_names()
    table.load([event(now())])
    mistake = datetime.now(UTC).isoformat(timespec="seconds")
    expire_by_mistake(table)
    table.load([event(now(), "newer")])
    assert len(assert_readers_agree(table)) == 2

    command = ("table", "undelete", table.raw_name, "--since", mistake)
    cli.fails(*command, naming=["7h", "correct the retention first"])
    set_retention(table, 7, "DAYS")
    assert "Would bring back 6 segments" in cli.text(*command, "--dry-run")
    assert len(table.segments()) == 2

    reply = cli.json(*command)
    assert ({each["name"] for each in reply["segments"]}, reply["rows"], reply["skipped"]) == (lost, 300, [])
    assert "no segment" in cli.text(*command)
    loaded = [row for data in table.loaded for row in data.to_pylist()]
    assert assert_readers_agree(table) == comparable(to_arrow(table.schema, loaded))


def test_a_retention_of_seven_hours_is_undone_in_an_upsert_table_that_took_newer_writes(cluster, table_name, tmp_path):
    dimensions = [column("page", "STRING"), column("version", "LONG"), column("gone", "BOOLEAN")]
    schema = make_schema(table_name, dimensionFieldSpecs=dimensions, **KEYED)
    upsert = {"comparisonColumns": ["version"], "deleteRecordColumn": "gone"}
    config = make_config(table_name, segments=keep(7), upsertConfig=upsert, tableIndexConfig=partitioned(3))
    table = KeyedTable(cluster, schema, config)

    def put(keys, version, ts, gone=False):
        table.load([event(ts, f"page{key}", len(table.loaded), version=version, gone=gone) for key in keys])

    put(range(100), 1, days_ago(5))
    put(range(60), 3, days_ago(3))
    put(range(50, 70), 4, days_ago(2), gone=True)
    ends = {each["endTimeMs"] for each in table.segments()}
    expire_by_mistake(table)
    put(range(10), 9, now())  # Newer.
    put(range(10, 20), 3, now())  # A tie.
    put([*range(20, 30), *range(50, 55)], 2, now())  # Late, and some of deleted keys.
    put(range(90, 95), 9, now(), gone=True)
    put(range(100, 110), 1, now())

    undelete(table).assert_error(409, "correct the retention first")
    set_retention(table, 7, "DAYS")
    text = Cli(cluster.url).text("table", "undelete", table.name, "--since", "1h")
    assert "9 segments" in text
    assert "with 55 rows" in text
    assert "take the place of 25 rows" in text
    expected = f"FROM ({newest('page', 'version')}) WHERE NOT gone"
    table.assert_live(tmp_path, expected)
    assert len(assert_readers_agree(table)) == 85
    assert ends <= {each["endTimeMs"] for each in table.segments()}

    put(range(55, 75), 3, now())
    assert undelete(table).json()["segments"] == []
    table.assert_live(tmp_path, expected)
    table.api.delete(f"/tables/{table.name}")


@pytest.mark.parametrize(("kind", "operation"), [({}, "UNDELETE"), (UPSERT, "LOAD")])
def test_undeletes_at_once_bring_each_row_back_once(new_table, kind, operation):
    table = new_table(**kind)
    for first in range(0, 50, 10):
        table.load(keyed_rows(range(first, first + 10), 1))
    before = exported_rows(table)
    delete_segments(table, table.segment_names())
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: undelete(table).json(), range(4)))
    assert sorted(reply["rows"] for reply in replies) == [0, 0, 0, 50]
    assert last_commit(table) == (operation, "127.0.0.1", 50)
    assert exported_rows(table) == before


def test_the_reply_says_why_a_segment_stays_away(cluster, new_table):
    table = new_table(segments=keep(7))
    [earlier] = table.load(events(days_ago(2)))
    delete_segments(table, [earlier])
    [gone] = table.load(events(days_ago(2)))
    [file] = table.files()
    since = now()
    [old] = table.load(events(days_ago(9)))
    [fine] = table.load(events(days_ago(3)))
    Versions(table).upload("named", events(days_ago(3))).json()
    delete_segments(table, table.segment_names())
    file.unlink()
    Versions(table).upload("named", events(days_ago(4))).json()

    reply = undelete(table, since).json()
    assert reasons(reply) == {gone: "FILE_GONE", old: "PAST_RETENTION", "named": "REPLACED"}
    assert table.segment_names() == {fine, "named"}
    text = Cli(cluster.url).text("table", "undelete", table.name, "--since", "1h")
    assert all(words in text for words in ("Brought back 1 segment", "Left out: 3 segments", "FILE_GONE"))


def test_bad_requests_change_nothing(api, new_table):
    table = new_table()
    delete_segments(table, table.load(events(days_ago(2))))
    undelete(table, dryrun="true").assert_error(400, "dryrun")
    undelete(table, dryRun="perhaps").assert_error(400, "dryRun")
    undelete(table, dryRun=["false", "true"]).assert_error(400, "twice")
    undelete(table, type="REALTIME").assert_error(404, table.name)
    undelete(table, since="").assert_error(400, "since")
    undelete(table, since="yesterday").assert_error(400, "since", "yesterday")
    undelete(table, since="2070-01-01").assert_error(400, "future")
    api.request("POST", "/tables/absent/undelete", since="1h").assert_error(404, "absent")
    assert table.segments() == []


def test_a_stream_tables_segments_keep_their_partitions(cluster, kafka, table_name):
    topic = kafka.create_topic(partitions=2)
    config = make_config(table_name, upsertConfig={}, **stream_parts(kafka.stream_config(topic)))
    table = StreamTable(cluster, make_schema(table_name, **KEYED), config)

    def produce(keys, clicks):
        rows = zip(keys, keyed_rows(keys, clicks), strict=True)
        kafka.produce(topic, [Message(row, partition=key % 2) for key, row in rows])
        table.wait_for_offsets(*kafka.end_offsets(topic))

    produce(range(10), 1)
    delete_segments(table, table.segment_names())
    produce(range(4), 2)
    assert undelete(table).json()["rows"] == 6
    produce(range(8, 10), 3)
    assert [row["clicks"] for row in assert_readers_agree(table)] == [1] * 4 + [2] * 4 + [3] * 2
    assert table.key_count()["partitions"] == {"0": 5, "1": 5}

    del table.config["ingestionConfig"]
    table.save_config().json()
    table.upload("a.csv", f"page,ts\npage1,{now()}\n".encode()).assert_error(400, topic, "2 partitions")
    table.api.delete(f"/tables/{table.name}")


def test_an_upload_that_a_later_one_replaced_stays_away_after_a_merge(new_table):
    table = new_table(daily_rollup())
    Versions(table).upload("monday", [event(days_ago(3), clicks=1)]).json()
    delete_segments(table, ["monday"])
    Versions(table).upload("monday", [event(days_ago(3), clicks=2)]).json()
    assert table.merge()
    assert reasons(undelete(table).json()) == {"monday": "REPLACED"}
    assert table.rows("clicks") == [(2,)]


def test_the_file_of_rows_that_lost_to_newer_ones_keeps_its_period(api, new_table):
    partial = {"upsertConfig": {"mode": "PARTIAL"}, "tableIndexConfig": {"nullHandlingEnabled": True}}
    table = new_table(segments={"replacedSegmentsRetentionPeriod": "0s"}, **UPSERT | partial)
    delete_segments(table, table.load(keyed_rows([1], 100)))
    table.load(keyed_rows([1], 1))
    [warning] = undelete(table).json()["warnings"]
    assert "PARTIAL" in warning
    published(table)
    kept = api.post(f"/tables/{table.name}/sweep", dryRun="true")["kept"]["listed"]
    [until] = [file["untilMs"] for file in kept if file["kind"] == "SEGMENT"]
    assert until > now() + 6 * DAY


def test_of_two_deleted_tables_of_one_name_either_is_held_or_brought_back_by_its_folder(cluster, api, new_table):
    table = new_table()
    table.load(events(days_ago(2)))
    folder = Path(table.snapshot()["location"]).name
    api.delete(f"/tables/{table.name}")
    cli = Cli(cluster.url)
    assert cli.json("table", "hold", table.raw_name)["held"]
    api.post("/tables", table.config)
    table.load([event(days_ago(1))])
    assert folder in undelete(table).json()["warnings"][0]
    api.delete(f"/tables/{table.name}")

    undelete(table).assert_error(409, "several", f"{folder} (50 stored")
    assert cli.json("table", "undelete", folder, "--since", "1h")["rows"] == 50
    assert api.get(f"/tables/{table.name}/hold")["held"]
    cli.text("table", "release", folder)
    assert len(assert_readers_agree(table)) == 50


def test_a_deleted_table_comes_back_with_its_schema_and_is_merged_again(cluster, api, new_table):
    table = new_table(daily_rollup())
    table.load_days([4])
    table.merge()
    table.load_days([4, 3], files_per_day=1)
    before = assert_readers_agree(table)
    schema = api.get(f"/schemas/{table.raw_name}")
    api.delete(f"/tables/{table.name}")
    api.delete(f"/schemas/{table.raw_name}")

    assert "Brought back the table" in Cli(cluster.url).text("table", "undelete", table.raw_name, "--since", "1h")
    assert api.get(f"/schemas/{table.raw_name}") == schema
    assert assert_readers_agree(table) == before
    table.merge()
    table.assert_holds(DAILY_SUMS)


def test_a_minion_brings_back_more_rows_than_its_memory_holds(own_cluster, table_name, tmp_path):
    limit, keys = 256 << 20, 400_000
    own_cluster.start_controller()
    minion = own_cluster.start_minion("--slots", 1, "--memory-limit", limit)
    schema = make_schema(table_name, dimensionFieldSpecs=[column("page", "STRING"), column("gone", "BOOLEAN")], **KEYED)
    table = Table(own_cluster, schema, make_config(table_name, upsertConfig={"deleteRecordColumn": "gone"}))

    def put(numbers, ts):
        file = tmp_path / "rows.parquet"
        duckdb.sql(f"""COPY (SELECT repeat('k', 1000) || i AS page, i AS clicks, i % 7 = 0 AS gone, {ts} AS ts
                             FROM range({numbers}) t(i)) TO '{file}' (ROW_GROUP_SIZE 4096, COMPRESSION zstd)""")
        table.upload(file.name, file.read_bytes()).json()

    put(keys, days_ago(5))
    removed = table.segment_names()
    put(f"0, {keys}, 100", days_ago(4))
    delete_segments(table, removed)
    put(f"1, {keys}, 100", days_ago(3))
    undelete(table).json()

    status = Path(f"/proc/{minion.child.pid}/status").read_text()
    assert_within_memory(int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]), limit)
    found = DELTALAKE.query(published(table)["location"], "SELECT clicks, ts FROM t ORDER BY clicks").to_pydict()
    assert found["clicks"] == [key for key in range(keys) if key % 7]
    assert found["ts"] == [days_ago({0: 4, 1: 3}.get(key % 100, 5)) for key in found["clicks"]]


def test_an_undelete_through_a_standby_outlives_the_leader(own_cluster, table_name):
    leader = own_cluster.start_controller()
    minion = own_cluster.start_minion()
    table = Table(own_cluster, make_schema(table_name, **KEYED), make_config(table_name, upsertConfig={}))
    table.load(keyed_rows(range(10), 1))
    before = exported_rows(table)
    delete_segments(table, table.segment_names())
    standby = own_cluster.start_controller()
    assert minion.stop() == 0

    with ThreadPoolExecutor() as pool:
        call = pool.submit(standby.api.request, "POST", f"/tables/{table.name}/undelete", since="1h")
        wait_until(lambda: "IN_PROGRESS" in reasons(undelete(table, dryRun="true").json()).values(), "it is queued")
        leader.kill()
        assert call.result().status == 503
    wait_until(lambda: table.api.metrics()["tamp_leader"], "the standby leads")
    own_cluster.start_minion()
    wait_until(table.segments, "the rows are back")
    assert undelete(table).json()["segments"] == []
    assert assert_readers_agree(table) == before
