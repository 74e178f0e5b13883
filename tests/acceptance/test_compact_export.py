"""`tamp compact`, which needs no cluster, and `tamp export`."""

import json

import duckdb
import pyarrow as pa
import pytest

from servers import run_tamp
from tables import (
    DAILY_SUMS,
    DAY,
    assert_same_rows,
    daily_rollup,
    days_ago,
    event,
    events,
    file_bytes,
    level,
    make_config,
    make_schema,
    to_arrow,
)

SCHEMA = make_schema("events")
PARTS = [to_arrow(SCHEMA, events(days_ago(5), count=200, span=2 * DAY, seed=seed)) for seed in (0, 1, 1, 2)]


@pytest.fixture
def inputs(tmp_path):
    files = [tmp_path / name for name in ("a.parquet", "b.parquet", "c.csv", "d d.parquet")]
    for file, part in zip(files, PARTS, strict=True):
        file.write_bytes(file_bytes(part, file.suffix[1:]))
    return files


def compact(folder, merge, files):
    (folder / "schema.json").write_text(json.dumps(SCHEMA))
    (folder / "table.json").write_text(json.dumps(make_config("events", merge)))
    return run_tamp(
        "compact", "--schema", "schema.json", "--table", "table.json", "--output", "out", *files, cwd=folder
    )


def outputs(folder):
    return [file for file in (folder / "out").rglob("*") if file.is_file()]


@pytest.mark.parametrize(
    ("merge", "query"),
    [
        (level(), "FROM inputs"),
        (daily_rollup(), DAILY_SUMS),
        (level(merge_type="dedup"), "SELECT DISTINCT * FROM inputs"),
    ],
    ids=["concat", "rollup", "dedup"],
)
def test_compact_writes_a_file_per_bucket(tmp_path, inputs, merge, query):
    before = [file.read_bytes() for file in inputs]
    result = compact(tmp_path, merge, inputs)
    assert result.returncode == 0, result.stderr
    assert len(outputs(tmp_path)) == 2
    assert_same_rows(outputs(tmp_path), query, pa.concat_tables(PARTS))
    assert [file.read_bytes() for file in inputs] == before


@pytest.mark.parametrize(
    ("name", "content", "causes"),
    [
        ("cut.parquet", file_bytes(PARTS[0])[:-30], []),
        ("word.csv", f"clicks,ts\nmany,{days_ago(5)}\n".encode(), ["line 2", "clicks", "many"]),
        ("absent.parquet", None, []),
    ],
    ids=["truncated", "bad value", "absent"],
)
def test_compact_names_a_bad_file_and_leaves_no_output(tmp_path, inputs, name, content, causes):
    if content:
        (tmp_path / name).write_bytes(content)
    result = compact(tmp_path, level(), [*inputs, name])
    assert result.returncode > 0
    assert all(cause in result.stderr for cause in [name, *causes]), result.stderr
    assert outputs(tmp_path) == []


def test_compact_names_a_bad_period(tmp_path, inputs):
    result = compact(tmp_path, level(bucket="1 day"), inputs)
    assert result.returncode > 0
    assert "day.bucketTimePeriod" in result.stderr


@pytest.mark.parametrize("extension", ["parquet", "csv", "jsonl"])
def test_export_writes_the_live_rows(cluster, new_table, tmp_path, extension):
    table = new_table(level())
    table.load_days([4])
    table.merge()
    table.load_days([3])
    exported = tmp_path / f"rows.{extension}"

    result = run_tamp("export", table.name, "--controller", cluster.url, "--output", exported)

    assert result.returncode == 0, result.stderr
    duckdb.sql(f"COPY (FROM '{exported}') TO '{tmp_path}/read-back.parquet'")
    assert_same_rows([tmp_path / "read-back.parquet"], "FROM inputs", pa.concat_tables(table.loaded))


def test_export_names_an_unknown_table_and_writes_nothing(cluster, tmp_path):
    result = run_tamp("export", "nothing", "--controller", cluster.url, "--output", tmp_path / "rows.csv")
    assert result.returncode > 0
    assert "nothing" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_compact_warns_of_a_misspelled_task_key(tmp_path, inputs):
    result = compact(tmp_path, daily_rollup() | {"clicks.aggregation": "max"}, inputs)
    assert result.returncode == 0, result.stderr
    assert "clicks.aggregation" in result.stderr


def test_statistics_hide_no_nan_from_a_filter(new_table):
    table = new_table()
    table.load([event(days_ago(3), revenue=revenue) for revenue in (1.0, float("nan"), 2.0)])
    with duckdb.connect() as db:
        assert len(db.read_parquet(str(table.files()[0])).filter("revenue = 'nan'::DOUBLE").fetchall()) == 1


def test_loading_compacted_files_warns_that_their_original_times_are_lost(tmp_path, inputs, new_table):
    assert compact(tmp_path, daily_rollup() | {"clicks.aggregationType": "lastWithTime"}, inputs).returncode == 0
    output = next(tmp_path.rglob("merged_*.parquet"))
    (warning,) = new_table().upload(output.name, output.read_bytes()).json()["warnings"]
    assert "__tamp_time_clicks" in warning
