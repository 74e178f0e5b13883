"""Both Delta readers return exactly the export's rows, for each kind of table, on each store and at each version."""

import tarfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from api import wait_until
from delta_tables import COMPACTION, KEYED_SCHEMA, UPSERT, changes, values
from kafka import stream_parts
from readers import READERS, assert_readers_agree
from servers import start_standalone
from tables import daily_rollup, days_ago, event, events, level
from versions import Versions

on_both_stores = pytest.mark.parametrize("delta_table", ["local", "s3"], indirect=True)


def assert_history_holds(table, *steps):
    """Each step is an action, and the number of rows after it. Returns the last rows."""
    history = {0: []}
    for action, count in steps:
        action()
        rows = history[table.version()] = table.agreed_rows()
        assert len(rows) == count
        assert len(history) > 2 or table.last_checkpoint() == -1
    table.checkpoint()
    assert table.agreed_rows() == rows
    for version, earlier in history.items():
        assert table.agreed_rows(version) == earlier
    return rows


@on_both_stores
def test_an_append_table(delta_table):
    table = delta_table(merge=level())
    assert_history_holds(
        table,
        (lambda: table.load(events(days_ago(3))), 50),
        (lambda: table.load(events(days_ago(3), seed=1), "csv"), 100),
        (table.merge, 100),
    )


@on_both_stores
def test_a_rolled_up_table_shows_no_column_of_tamps_own(delta_table):
    table = delta_table(merge=daily_rollup() | {"revenue.aggregationType": "lastWithTime"})
    rows = assert_history_holds(
        table,
        (lambda: table.load([event(days_ago(3, hour), revenue=hour) for hour in (4, 9, 2)]), 3),
        (table.merge, 1),
        (lambda: table.load([event(days_ago(3, 5), revenue=5)]), 2),
        (table.merge, 1),
    )
    assert rows == [event(days_ago(3), clicks=4, revenue=9)]
    if not table.minio:
        assert any(name.startswith("__tamp_time_") for name in pq.read_schema(table.files()[0]).names)


@on_both_stores
def test_a_dedup_table(delta_table):
    table = delta_table(schema=KEYED_SCHEMA, tableType="REALTIME", dedupConfig={"dedupEnabled": True})

    def load(rows):
        table.upload(
            "a.csv", "".join(["id,n,ts\n", *("{id},{n},{ts}\n".format(**row) for row in rows)]).encode()
        ).json()

    rows = assert_history_holds(
        table,
        (lambda: load(changes([0, 1, 1, 2], 1)), 3),
        (lambda: load(changes([2, 3], 2)), 4),
    )
    assert values(rows, "n") == [1, 1, 1, 2]
    assert table.actions("protocol") == [{"minReaderVersion": 1, "minWriterVersion": 2}]


@on_both_stores
def test_an_upsert_table(delta_table):
    partitions = {"columnPartitionMap": {"id": {"functionName": "Modulo", "numPartitions": 2}}}
    table = delta_table(**UPSERT, tableIndexConfig={"segmentPartitionConfig": partitions})
    rows = assert_history_holds(
        table,
        (lambda: table.load(changes(range(20), 1) + changes([3], 2)), 20),
        (lambda: table.load(changes(range(15, 25), 3) + changes([0, 1], 3, gone=True) + changes([7], 0)), 23),
        (lambda: table.run(COMPACTION), 23),
        (lambda: table.load(changes([1, 2], 4)), 24),
    )
    assert values(rows, "id") == list(range(1, 25))
    assert values(rows, "n") == [1] * 11 + [2] + [3] * 10 + [4] * 2


@on_both_stores
def test_an_upsert_table_that_kafka_feeds(delta_table, kafka):
    topic = kafka.create_topic()
    table = delta_table(**UPSERT | stream_parts(kafka.stream_config(topic)))

    def produce(rows):
        kafka.produce(topic, rows)
        ends = kafka.end_offsets(topic)
        status = f"/tables/{table.name}/pauseStatus"
        wait_until(lambda: [each["nextOffset"] for each in table.api.get(status)["partitions"]] == ends, "all is read")

    rows = assert_history_holds(
        table,
        (lambda: produce(changes(range(9), 1)), 9),
        (lambda: produce(changes([2, 9], 2) + changes([4, 5], 2, gone=True)), 8),
    )
    assert values(rows, "id") == [0, 1, 2, 3, 6, 7, 8, 9]


@pytest.mark.parametrize("settings", [{"schema": KEYED_SCHEMA}, UPSERT], ids=["append", "upsert"])
def test_a_replacement_shows_whole_from_its_switch_until_its_revert(delta_table, settings):
    table = delta_table(**settings)
    versions = Versions(table)
    table.load(changes([0, 1, 1], 1))
    old = table.agreed_rows()

    entry = versions.stage(table.segment_names(), first=changes([1, 2], 2), second=changes([2, 3], 3))
    assert table.agreed_rows() == old
    versions.end(entry).assert_empty()
    new = table.agreed_rows()
    assert values(new, "n") == ([2, 3, 3] if settings is UPSERT else [2, 2, 3, 3])
    table.checkpoint()
    assert table.agreed_rows() == new

    versions.revert(entry).assert_empty()
    assert table.agreed_rows() == old
    table.checkpoint()
    assert table.agreed_rows() == old


@pytest.mark.parametrize("settings", [{"schema": KEYED_SCHEMA}, UPSERT], ids=["append", "upsert"])
def test_an_empty_table_has_its_columns(delta_table, settings, tmp_path):
    table = delta_table(**settings)
    assert table.agreed_rows() == []
    [segment] = table.load(changes([1], 1))
    table.api.delete(f"/segments/{table.name}/{segment}")
    assert table.agreed_rows() == []

    copy = table.copy_from_checkpoint(tmp_path / "copy")
    for reader in READERS:
        data = reader.query(copy, "SELECT * FROM t")
        assert (data.num_rows, data.column_names) == (0, ["id", "gone", "n", "ts"])


@pytest.mark.parametrize(("archive", "names"), [("v1", ["events"]), ("v2", ["clicks", "events", "pages"])])
def test_tables_from_before_the_delta_log_get_one(archive, names, tmp_path):
    with tarfile.open(Path(__file__).with_name("stored") / f"{archive}.tar.gz") as tar:
        tar.extractall(tmp_path)
    server = start_standalone(tmp_path)
    try:
        api = server.api
        assert api.get("/tables")["tables"] == names
        for raw_name in names:
            [config] = api.get(f"/tables/{raw_name}").values()
            name = config["tableName"]
            table = SimpleNamespace(name=name, api=api, snapshot=partial(api.get, f"/tables/{name}/snapshot"))
            stored = assert_readers_agree(table)
            assert len(stored) == sum(segment["liveRows"] for segment in table.snapshot()["segments"]) > 0
            if raw_name == "events":
                api.upload(name, "new.csv", f"page,ts\nnew,{days_ago(1)}\n".encode()).json()
                assert len(assert_readers_agree(table)) == len(stored) + 1
    finally:
        assert server.stop() == 0
