"""PurgeTask: rows for which an expression is true leave the table."""

import pyarrow.parquet as pq
import pytest

from api import wait_until
from delta_tables import UPSERT, DeltaTable, changes, values
from servers import Cli, Cluster
from tables import DAY, HOUR, column, daily_rollup, days_ago, event, events, tasks
from versions import KEYED, Versions, keyed_rows

PURGE = "PurgeTask"


def purge(table, condition):
    table.set_task(PURGE, purgeFilter=condition).json()
    return table.run_until_done(PURGE)


def key_count(table):
    return table.api.get(f"/tables/{table.name}/keyCount")["keyCount"]


@pytest.mark.parametrize("delta_table", ["disk", "s3"], indirect=True)
def test_only_matching_rows_go_and_only_their_segments_are_rewritten(delta_table):
    table = delta_table(tableIndexConfig={"nullHandlingEnabled": True})
    [ruled_out] = table.load([event(days_ago(3), page="about")])
    [clean] = table.load([event(days_ago(3), page=page) for page in ("about", "shop")])
    [whole] = table.load([event(days_ago(3), page="cart")])
    mixed = events(days_ago(3), 200)
    table.load(mixed)

    [task] = purge(table, "page = 'cart' AND country IN ('SE', 'NO')")

    doomed = sum(row["page"] == "cart" and row["country"] == "SE" for row in mixed)
    rows = table.agreed_rows()
    assert len(rows) == 203 - doomed
    assert {row["country"] for row in rows if row["page"] == "cart"} == {"BR", None}
    assert len(table.api.subtasks(task)) == 3
    assert {ruled_out, clean} < table.segment_names()
    assert whole not in table.segment_names()
    assert (table.skipped(PURGE)[ruled_out], table.skipped(PURGE)[clean]) == ("NO_MATCH", "RECENTLY_PURGED")
    assert "PurgeTask.time" in table.api.get(f"/segments/{table.name}/{clean}/metadata")["custom.map"]

    purge(table, "page = 'shop'")
    assert len(table.agreed_rows()) == 202 - doomed


def test_an_upsert_table_keeps_exact_counts_and_revives_no_older_row(delta_table):
    table = delta_table(**UPSERT)
    table.load(changes(range(10), 1))
    table.load(changes(range(5), 2) + changes([9], 2, gone=True))
    table.load(changes([0], 3))

    purge(table, "n = 2 AND NOT gone")

    assert values(table.agreed_rows(), "id") == [0, 5, 6, 7, 8]
    assert key_count(table) == 5
    table.load(changes([1, 9], 0))
    assert values(table.agreed_rows(), "id") == [0, 1, 5, 6, 7, 8]

    purge(table, "id IN (0, 9)")

    assert not {0, 9} & {key for file in table.files() for key in pq.read_table(file)["id"].to_pylist()}
    [recount] = table.results(table.merge_once("KeyCountTask"))
    assert (key_count(table), recount["drift"]) == (5, "0")


def test_keys_that_are_written_while_their_rows_are_being_purged_are_counted_once(zookeeper, tmp_path_factory):
    cluster = Cluster(zookeeper, tmp_path_factory.mktemp("cluster"), session_timeout="40s")
    cluster.start_controller()
    try:
        cluster.start_minion()
        table = DeltaTable(cluster, "keyed", **(UPSERT | {"task": tasks()}))
        table.load(changes(range(10), 1))
        purger = cluster.start_minion("--tags", "purger")
        table.set_task(PURGE, purgeFilter="id < 5 AND n = 1", minionInstanceTag="purger").json()
        purger.freeze()
        task = table.schedule(PURGE)
        wait_until(lambda: table.api.subtasks(task)[0]["state"] == "RUNNING", "the purge has its order")
        table.load(changes([3, 4, 5], 2))
        purger.thaw()

        assert table.api.wait_for_task(task) == "COMPLETED"
        assert {row["id"]: row["n"] for row in table.agreed_rows()} == {3: 2, 4: 2, 5: 2, 6: 1, 7: 1, 8: 1, 9: 1}
        assert key_count(table) == 7
    finally:
        assert not any(cluster.stop())


def test_a_table_with_a_key_and_no_index_is_counted_again(new_table):
    table = new_table(schema=KEYED)
    table.load(keyed_rows(range(6), 1) + keyed_rows(range(3), 2))
    wait_until(lambda: key_count(table) == 6, "the keys are counted")

    purge(table, "clicks = 1")

    assert key_count(table) in (-1, 3)
    wait_until(lambda: key_count(table) == 3, "the keys are counted again")


def test_a_rolled_up_segment_keeps_its_level_and_its_original_times(new_table):
    table = new_table(daily_rollup() | {"revenue.aggregationType": "lastWithTime"})
    table.load([event(days_ago(3) + 20 * HOUR, revenue=20), event(days_ago(3), page="cart")])
    table.merge()
    purge(table, "page = 'cart'")
    assert table.merge() == []

    table.load([event(days_ago(3) + DAY // 2, revenue=12)])
    table.merge()
    assert table.rows("page", "revenue") == [("home", 20)]


def test_a_named_upload_keeps_its_name_and_a_revert_cannot_undo_a_purge(new_table):
    table = new_table()
    versions = Versions(table)
    old = table.load(keyed_rows(range(4), 1))
    entry = versions.replace(old, second=keyed_rows(range(4), 2))

    purge(table, "page = 'page0'")

    versions.revert(entry).assert_error(409, "purged")
    assert table.segment_names() == {"second"}
    versions.upload("second", keyed_rows([7], 3)).json()
    assert table.rows("page", "clicks") == [("page7", 3)]


def test_a_bad_filter_is_refused_and_a_hold_stops_a_purge(new_table):
    table = new_table()
    table.load(events(days_ago(2)))
    table.set_task(PURGE).assert_error(400, "purgeFilter is required")
    for condition, cause in {
        'page = "cart"': "no column 'cart'",
        "page =": "expected a value",
        "shred(page)": "shred",
        "true": "reads no column",
    }.items():
        table.set_task(PURGE, purgeFilter=condition).assert_error(400, "purgeFilter", cause)

    table.set_task(PURGE, purgeFilter="page = 'cart'").json()
    cli = Cli(table.api.url)
    cli.text("table", "hold", table.name)
    cli.fails("task", "run", PURGE, "--table", table.name, naming=["on hold"])
    cli.text("table", "release", table.name)

    table.set_task(PURGE, purgeFilter="page").json()
    cli.fails("task", "run", PURGE, "--table", table.name, naming=["purgeFilter"])
    table.assert_holds()
    corrected = {"taskType": PURGE, "tableName": table.name, "taskConfigs": {"purgeFilter": "page = 'cart'"}}
    table.api.request("POST", "/tasks/execute", corrected).assert_error(409, "cannot be purged yet", "parked")


def test_a_column_that_a_file_lacks_is_null_as_readers_see_it(delta_table):
    table = delta_table()
    table.load([event(days_ago(3), page=page) for page in ("home", "cart")])
    table.schema["dimensionFieldSpecs"].append(column("plan", "STRING", defaultNullValue="none"))
    table.save_schema()

    purge(table, "plan = 'none'")
    assert table.rows("page") == [("cart",), ("home",)]
    purge(table, "plan IS NULL AND page = 'cart'")
    assert table.rows("page", "plan") == [("home", "none")]
