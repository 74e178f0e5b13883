"""RefreshSegmentTask: stored rows catch up with the schema, the transforms and the filter."""

import pyarrow as pa
import pyarrow.parquet as pq

from delta_tables import KEYED_SCHEMA, changes
from servers import Cli
from tables import column, daily_rollup, days_ago, event, events, level, tasks

REFRESH = "RefreshSegmentTask"
LISTED = {REFRESH: {}}


def add_columns(table, *columns, **transforms):
    table.schema["dimensionFieldSpecs"] = [*table.schema["dimensionFieldSpecs"], *columns]
    table.save_schema()
    functions = [{"columnName": name, "transformFunction": text} for name, text in transforms.items()]
    table.config["ingestionConfig"] = {"transformConfigs": functions}
    table.save_config().json()


def set_filter(table, condition):
    table.config["ingestionConfig"] = {"filterConfig": {"filterFunction": condition}}
    table.save_config().json()


def test_new_columns_defaults_and_wider_types_reach_the_files(delta_table):
    table = delta_table(schema={"metricFieldSpecs": [column("clicks", "INT")]}, task=tasks(**LISTED))
    table.load_days([3], files_per_day=2)
    before = table.segment_names()
    assert len(table.run_until_done(REFRESH)) == 1
    assert table.segment_names() == before
    assert set(table.skipped(REFRESH).values()) == {"UP_TO_DATE"}

    table.schema["metricFieldSpecs"] = [column("clicks", "LONG")]
    table.save_schema(force="true")
    columns = [column("place", "STRING", defaultNullValue="nowhere"), column("tier", "INT", defaultNullValue=7)]
    columns += [column("note", "STRING"), column("words", "STRING", singleValueField=False)]
    add_columns(table, *columns, low="lower(country)", place="concat(low, page, '/')", words="split(page, 'o')")
    table.run_until_done(REFRESH)

    table.assert_holds("""SELECT *, coalesce(lower(country) || '/' || page, 'nowhere') AS place, 7 AS tier,
                          NULL::VARCHAR AS note, split(page, 'o') AS words FROM inputs""")
    assert {pq.read_schema(file).field("clicks").type for file in table.files()} == {pa.int64()}
    assert len(table.agreed_rows()) == 100


def test_a_column_that_a_merge_has_left_null_is_filled_and_given_values_stay(delta_table):
    table = delta_table(task=tasks(MergeRollupTask=level(), **LISTED))
    table.load([event(days_ago(3), page="old")])
    add_columns(table, column("loud", "STRING"), column("seen", "STRING"), loud="upper(page)", seen="lower(agent)")
    table.load([event(days_ago(3), page="new", loud="given")])
    table.merge()

    table.run_until_done(REFRESH)

    assert table.rows("page", "loud") == [("new", "given"), ("old", "OLD")]
    assert table.merge() == []
    [warning] = table.plan(REFRESH)["warnings"]
    assert "'seen'" in warning
    assert "'agent', which is not stored" in warning


def test_a_partial_upsert_builds_on_the_refreshed_values(delta_table):
    nulls = {"nullHandlingEnabled": True}
    partial = {"mode": "PARTIAL", "partialUpsertStrategies": {}}
    table = delta_table(schema=KEYED_SCHEMA, upsertConfig=partial, tableIndexConfig=nulls, task=tasks(**LISTED))
    table.load(changes([1, 2], 10))
    add_columns(table, column("twice", "LONG"), twice="n * 2")
    table.load(changes([2], 20))

    table.run_until_done(REFRESH)
    table.load([row | {"n": None} for row in changes([1], 30)])

    assert {row["id"]: (row["n"], row["twice"]) for row in table.agreed_rows()} == {1: (10, 20), 2: (20, 40)}
    assert table.api.get(f"/tables/{table.name}/keyCount")["keyCount"] == 2


def test_the_filter_removes_only_rows_whose_loaded_values_it_is_true_of(delta_table):
    table = delta_table(task=tasks(MergeRollupTask=daily_rollup(), **LISTED))
    table.load([event(days_ago(5), page="summed", clicks=6)] * 2)
    table.merge()
    table.load([event(days_ago(3), page="large", clicks=11), event(days_ago(3), page="unplaced", country=None)])

    set_filter(table, "clicks > 10")
    table.set_task(REFRESH, applyFilter="false").json()
    table.run_until_done(REFRESH)
    assert len(table.rows("page")) == 3
    table.set_task(REFRESH).json()
    table.run_until_done(REFRESH)
    assert table.rows("page") == [("summed",), ("unplaced",)]

    set_filter(table, "country IS NULL OR page = 'summed'")
    table.run_until_done(REFRESH)
    assert [row["page"] for row in table.agreed_rows()] == ["unplaced"]


def test_a_value_that_cannot_be_computed_fails_its_segment_alone(delta_table):
    table = delta_table()
    [bad] = table.load(events(days_ago(3)))
    table.load([event(days_ago(3), page="12")])
    add_columns(table, column("number", "INT"), number="page")

    [task] = table.api.post("/tasks/execute", {"taskType": REFRESH, "tableName": table.name}).values()

    assert table.api.wait_for_task(task) == "FAILED"
    [parked] = Cli(table.api.url).json("task", "parked", "--table", table.name)
    assert bad in parked["info"]
    assert "'number'" in parked["info"]
    assert {row["number"] for row in table.agreed_rows()} == {None, 12}


def test_a_default_that_stood_in_for_a_missing_value_removes_no_row(delta_table):
    metrics = [column("clicks", "LONG", defaultNullValue=0), column("revenue", "DOUBLE"), column("total", "DOUBLE")]
    ingestion = {
        "transformConfigs": [{"columnName": "total", "transformFunction": "clicks * revenue"}],
        "filterConfig": {"filterFunction": "total = 0"},
    }
    table = delta_table(schema={"metricFieldSpecs": metrics}, ingestionConfig=ingestion, task=tasks(**LISTED))
    table.load([event(days_ago(3), clicks=None)])

    table.run_until_done(REFRESH)

    assert table.rows("page") == [("home",)]
    assert "rests on 'clicks'" in table.plan(REFRESH)["warnings"][0]


def test_rolled_up_rows_get_only_dimensions_that_follow_from_dimensions(delta_table):
    table = delta_table(task=tasks(MergeRollupTask=daily_rollup(), **LISTED))
    table.load([event(days_ago(3), clicks=6)] * 3)
    table.merge()
    table.schema["metricFieldSpecs"] = [*table.schema["metricFieldSpecs"], column("visits", "LONG")]
    size = "CASE WHEN clicks > 10 THEN 'big' ELSE 'small' END"
    columns = [column("loud", "STRING"), column("size", "STRING")]
    add_columns(table, *columns, loud="upper(page)", size=size, visits="length(page) / 4")

    [result] = table.results(*table.run_until_done(REFRESH))

    assert table.rows("loud", "size", "visits") == [("HOME", None, None)]
    assert "may be merged" in result["leftOut"]
