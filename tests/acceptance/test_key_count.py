"""Key counts that minions work out from the segments."""

import re
from pathlib import Path

import duckdb

from api import MERGE, wait_until
from servers import assert_within_memory
from tables import Table, daily_rollup, days_ago, event, events, level, make_config, make_schema

KEY_COUNT = "KeyCountTask"


def keyed_by(*columns):
    return {"primaryKeyColumns": list(columns)}


def partitioned_by_clicks(partitions):
    by_clicks = {"clicks": {"functionName": "Modulo", "numPartitions": partitions}}
    return {"segmentPartitionConfig": {"columnPartitionMap": by_clicks}}


def key_count(table):
    return table.api.get(f"/tables/{table.name}/keyCount")


def known_count(table):
    """Waits for the count that nobody asks for."""
    wait_until(lambda: key_count(table)["keyCount"] != -1, "the keys are counted")
    return key_count(table)


def stored_keys(table, partition="0"):
    """DuckDB's count of the distinct keys in each partition."""
    key = table.schema["primaryKeyColumns"]
    query = f"""SELECT ({partition})::VARCHAR, count(DISTINCT [{", ".join(f"{name}::VARCHAR" for name in key)}])
                FROM read_parquet({[str(file) for file in table.files()]})
                WHERE {" AND ".join(f"{name} IS NOT NULL" for name in key)} GROUP BY ALL"""
    return dict(duckdb.sql(query).fetchall())


def audit(table):
    """The result of a count on request."""
    task = table.api.post("/tasks/schedule", taskType=KEY_COUNT, tableName=table.name)[KEY_COUNT]
    assert table.api.wait_for_task(task) == "COMPLETED", table.api.subtasks(task)
    (subtask,) = table.api.subtasks(task)
    return subtask["result"]


def test_a_table_with_no_key_is_not_tracked(api, new_table, table_name):
    table = new_table()
    table.load(events(days_ago(5)))
    assert key_count(table)["keyCount"] == -1

    api.post("/schemas", make_schema(table_name))
    config = make_config(table_name, task={"taskTypeConfigsMap": {KEY_COUNT: {}}})
    api.request("POST", "/tables", config).assert_error(400, KEY_COUNT, "primaryKeyColumns")


def test_a_count_is_unknown_until_a_minion_has_made_it(own_cluster, table_name):
    own_cluster.start_controller()
    minion = own_cluster.start_minion()
    table = Table(own_cluster, make_schema(table_name, **keyed_by("page", "clicks")), make_config(table_name))
    assert key_count(table)["keyCount"] == 0
    table.load_days([5], files_per_day=2)
    assert known_count(table)["partitions"] == stored_keys(table)

    assert minion.stop() == 0
    table.api.delete(f"/segments/{table.name}/{min(table.segment_names())}")
    assert (key_count(table)["keyCount"], key_count(table)["partitions"]) == (-1, {"0": -1})

    own_cluster.start_minion()
    assert known_count(table)["partitions"] == stored_keys(table)
    table.api.delete(f"/segments/{table.name}/{min(table.segment_names())}")
    assert key_count(table)["keyCount"] == 0


def test_a_merge_that_keeps_the_keys_keeps_the_count(new_table):
    table = new_table(daily_rollup(), schema=keyed_by("page", "country"))
    table.load_days([5, 6])
    before = known_count(table)
    assert before["partitions"] == stored_keys(table)

    assert table.merge()

    after = key_count(table)
    assert after["version"] > before["version"]
    assert (after["keyCount"], after["audit"]) == (before["keyCount"], before["audit"])
    assert after["partitions"] == stored_keys(table)


def test_a_rollup_that_rounds_a_key_column_is_counted_again(new_table):
    table = new_table(daily_rollup(), schema=keyed_by("page", "ts"))
    table.load_days([5, 6])
    before = known_count(table)

    assert table.merge()

    after = known_count(table)
    assert after["partitions"] == stored_keys(table)
    assert after["keyCount"] < before["keyCount"]
    assert after["audit"]["drift"] == 0


def test_new_partitions_are_counted_in_old_segments(new_table):
    table = new_table(schema=keyed_by("clicks"), tableIndexConfig=partitioned_by_clicks(2))
    table.load_days([5])
    assert known_count(table)["partitions"] == stored_keys(table, "clicks % 2")

    table.config["tableIndexConfig"] = partitioned_by_clicks(3)
    table.save_config().json()

    assert known_count(table)["partitions"] == stored_keys(table, "clicks % 3")


def test_an_audit_finds_the_keys_that_partitioning_has_split(new_table):
    table = new_table(schema=keyed_by("page"), upsertConfig={"mode": "FULL"}, tableIndexConfig=partitioned_by_clicks(2))
    table.load([event(days_ago(5), page, clicks) for page, clicks in [("a", 0), ("a", 2), ("b", 0), ("c", 1)]])
    table.load([event(days_ago(4), page, clicks) for page, clicks in [("b", 1), ("c", 3)]])
    loaded = key_count(table)
    assert (loaded["partitions"], loaded["audit"]) == ({"0": 2, "1": 2}, None)

    assert audit(table) == {"keyCount": "4", "drift": "0", "keysInSeveralPartitions": "1", "rowsWithoutKey": "0"}

    found = key_count(table)["audit"]
    assert (found["version"], found["drift"], found["keysInSeveralPartitions"]) == (loaded["version"], 0, 1)
    assert table.api.metrics()[f'tamp_keys_in_several_partitions{{table="{table.name}"}}'] == 1
    assert table.api.metrics()[f'tamp_key_count_drift{{table="{table.name}"}}'] == 0


def test_a_minion_counts_keys_that_are_several_times_its_memory(own_cluster, table_name, tmp_path):
    limit, keys = 128 << 20, 400_000
    own_cluster.start_controller()
    minion = own_cluster.start_minion("--slots", 1, "--memory-limit", limit)
    table = Table(own_cluster, make_schema(table_name, **keyed_by("page")), make_config(table_name))
    duckdb.sql(f"""COPY (SELECT '{"k" * 1000}' || i % {keys} AS page, {days_ago(5)} AS ts
                         FROM range({keys + 9000}) t(i))
                   TO '{tmp_path}/a.parquet' (ROW_GROUP_SIZE 4096, COMPRESSION zstd)""")

    table.upload("a.parquet", (tmp_path / "a.parquet").read_bytes()).json()

    assert known_count(table)["keyCount"] == keys
    status = Path(f"/proc/{minion.child.pid}/status").read_text()
    assert_within_memory(int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]), limit)


def test_an_upsert_table_refuses_merge_rollup(api, table_name):
    api.post("/schemas", make_schema(table_name, **keyed_by("page")))
    config = make_config(table_name, level(), upsertConfig={"mode": "FULL"})
    api.request("POST", "/tables", config).assert_error(400, MERGE, "upsert table")
