"""`tamp compact` as an operator meets it: levels, folders, limits and interruptions."""

import json
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from servers import ENV, TAMP, run_tamp
from tables import (
    DAILY_SUMS,
    DAY,
    HOUR,
    assert_same_rows,
    daily_rollup,
    days_ago,
    event,
    events,
    level,
    make_config,
    make_schema,
    to_arrow,
)

SCHEMA = make_schema("events")
TWO_LEVELS = level("hour", "dedup", "1h", roundBucketTimePeriod="1h") | daily_rollup()


def command(folder, merge, *words, output="out", schema=SCHEMA, **config):
    (folder / "schema.json").write_text(json.dumps(schema))
    (folder / "table.json").write_text(json.dumps(make_config("events", merge, **config)))
    return ["compact", "--schema", "schema.json", "--table", "table.json", "--output", output, "--json", *words]


def compact(folder, merge, *words, output="out", config=None, **options):
    """The report, and the files that it names, which have to be all that the output folder holds."""
    result = run_tamp(*command(folder, merge, *words, output=output, **(config or {})), cwd=folder, **options)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    files = [Path(entry["path"]) for entry in report["outputs"]]
    assert sorted(files) == sorted((folder / output).iterdir())
    return report, files


def write(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = to_arrow(SCHEMA, rows)
    pq.write_table(data, path)
    return data


def write_distinct_pages(path, rows):
    duckdb.sql(f"""COPY (SELECT md5(i::VARCHAR) AS page, 'SE' AS country, i AS clicks, 0.5::DOUBLE AS revenue,
                         {days_ago(5)} + i % {DAY} AS ts FROM range({rows}) t(i)) TO '{path}'""")


def test_levels_apply_in_turn_unless_one_is_named(tmp_path):
    rows = [event(days_ago(5, 1) + 1), event(days_ago(5, 1) + 2), event(days_ago(5, 2))]
    write(tmp_path / "a.parquet", rows)

    report, files = compact(tmp_path, TWO_LEVELS, "a.parquet")
    assert pq.read_table(files).to_pylist() == [event(days_ago(5), clicks=2, revenue=1.0)]
    assert (report["before"]["rows"], report["after"]["rows"], report["combinedRows"]) == (3, 1, 2)

    _, files = compact(tmp_path, TWO_LEVELS, "--level", "day", "a.parquet", output="day")
    assert pq.read_table(files)["clicks"].to_pylist() == [3]

    result = run_tamp(*command(tmp_path, TWO_LEVELS, "--level", "week", "a.parquet", output="week"), cwd=tmp_path)
    assert result.returncode > 0
    assert "'week'" in result.stderr


def test_without_levels_a_folder_is_concatenated_in_order(tmp_path):
    parts = [write(tmp_path / "in" / name, events(days_ago(5), span=3 * DAY, seed=name)) for name in ("a.pq", "b/c.pq")]
    for hidden in ("_SUCCESS", ".a.crc"):
        (tmp_path / "in" / hidden).write_text("not data")

    report, files = compact(tmp_path, None, "in")

    assert (report["before"]["files"], len(files)) == (2, 1)
    assert pq.read_table(files[0]).equals(pa.concat_tables(parts))


def test_its_output_can_be_compacted_again_with_late_rows(tmp_path):
    merge = daily_rollup() | {"clicks.aggregationType": "lastWithTime"}
    write(tmp_path / "early.parquet", [event(days_ago(5, 9), clicks=9)])
    write(tmp_path / "late.parquet", [event(days_ago(5, 8), clicks=8)])
    compact(tmp_path, merge, "early.parquet", output="first")

    _, files = compact(tmp_path, merge, "first", "late.parquet")

    assert pq.read_table(files)["clicks"].to_pylist() == [9]


def test_rows_left_out_on_purpose_are_counted(tmp_path):
    (tmp_path / "a.csv").write_text(f"clicks;ts\n1;{days_ago(5)}\n2;yesterday\n")
    config = {"ingestionConfig": {"continueOnError": True}}

    report, _ = compact(tmp_path, level(), "--reader-options", '{"delimiter": ";"}', "a.csv", config=config)

    assert (report["before"]["rows"], report["after"]["rows"], report["droppedRows"]) == (2, 1, 1)
    assert any("a.csv" in warning and "yesterday" in warning for warning in report["warnings"])


def test_a_folder_that_holds_parquet_files_is_refused(tmp_path):
    write(tmp_path / "out/a.parquet", events(days_ago(5)))
    result = run_tamp(*command(tmp_path, level(), "out/a.parquet"), cwd=tmp_path)
    assert result.returncode > 0
    assert "already holds Parquet files" in result.stderr
    assert [file.name for file in (tmp_path / "out").iterdir()] == ["a.parquet"]


def test_inputs_and_outputs_may_outnumber_the_file_descriptors(tmp_path):
    parts = [write(tmp_path / f"in/{i}.parquet", events(days_ago(9), span=100 * HOUR, seed=i)) for i in range(100)]

    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    _, files = compact(tmp_path, level(bucket="1h"), "--threads", "4", "in", preexec_fn=few_descriptors)

    assert len(files) == 100
    assert_same_rows(files, "FROM inputs", pa.concat_tables(parts))


def test_a_rollup_larger_than_memory_spills(tmp_path):
    write_distinct_pages(tmp_path / "a.parquet", 600_000)
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes())

    report, files = compact(tmp_path, daily_rollup(), "--memory-limit", "256M", "a.parquet", "b.parquet")

    assert report["spilledBytes"] > 0
    assert_same_rows(files, DAILY_SUMS, pa.concat_tables([pq.read_table(tmp_path / "a.parquet")] * 2))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(tmp_path, stop):
    write_distinct_pages(tmp_path / "a.parquet", 1_000_000)
    words = command(tmp_path, level(maxNumRecordsPerSegment="100"), "a.parquet")
    with subprocess.Popen([TAMP, *words], cwd=tmp_path, env=ENV, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(tmp_path.glob("out/*.parquet")):
            time.sleep(0.005)
        process.send_signal(stop)
        assert "interrupted" in process.stderr.read()
    assert process.returncode > 0
    assert not (tmp_path / "out").exists()


def test_the_benchmark_runs_and_checks_its_outputs(tmp_path):
    script = Path(__file__).parents[1] / "bench/run.py"
    words = ["--tamp", TAMP, "--data", tmp_path, "--scale", "0.005", "--repeats", "1"]
    result = subprocess.run([sys.executable, script, *words], env=ENV, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("its output is right") == 46
