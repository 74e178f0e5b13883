"""`tamp compact` for upsert and dedup tables: it writes the live rows only."""

import json
import random
import subprocess
import sys
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from servers import ENV, TAMP, assert_within_memory, run_tamp
from tables import assert_same_rows, column, days_ago, file_bytes, level, make_config, make_schema, to_arrow

T0 = days_ago(5)
SCHEMA = make_schema(
    "orders",
    dimensionFieldSpecs=[
        column("id", "STRING"),
        column("shop", "INT"),
        column("note", "STRING"),
        column("version", "LONG"),
        column("gone", "BOOLEAN"),
    ],
    metricFieldSpecs=[column("amount", "INT")],
    primaryKeyColumns=["id"],
)
FULL = {"mode": "FULL", "deleteRecordColumn": "gone"}
PARTIAL = {"mode": "PARTIAL", "partialUpsertStrategies": {"amount": "INCREMENT", "version": "MAX"}}
NULLS = {"nullHandlingEnabled": True}
DEFAULTS = {"tableType": "REALTIME", "tableIndexConfig": NULLS}
LENIENT = {"continueOnError": True}


def command(folder, files, *words, schema=SCHEMA, **config):
    (folder / "schema.json").write_text(json.dumps(schema))
    (folder / "table.json").write_text(json.dumps(make_config("orders", **DEFAULTS | config)))
    return ["compact", "--schema", "schema.json", "--table", "table.json", "--output", "out", "--json", *words, *files]


def compact(folder, files, *words, **config):
    """The report, and the files that it names."""
    result = run_tamp(*command(folder, files, *words, **config), cwd=folder)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    outputs = [Path(entry["path"]) for entry in report["outputs"]]
    assert sorted(outputs) == sorted((folder / "out").iterdir())
    return report, outputs


def refusal(folder, files, *words, **config):
    result = run_tamp(*command(folder, files, *words, **config), cwd=folder)
    assert result.returncode > 0
    assert not (folder / "out").exists()
    return result.stderr


def write(folder, *parts, formats=("parquet",)):
    """The files, named against their order, and their rows with a column `arrival`."""
    files = [f"{len(parts) - i}.{formats[i % len(formats)]}" for i in range(len(parts))]
    for file, rows in zip(files, parts, strict=True):
        (folder / file).write_bytes(file_bytes(to_arrow(SCHEMA, rows), file.split(".")[1]))
    rows = to_arrow(SCHEMA, [row for part in parts for row in part])
    return files, rows.append_column("arrival", pa.array(range(len(rows))))


def order(key, time=0, **others):
    return {"id": key, "ts": T0 + time, **others}


def updates(seed, count=2000):
    """With many ties and late rows."""
    rng = random.Random(seed)
    return [
        order(
            f"k{rng.randrange(900)}",
            rng.randrange(6),
            shop=rng.randrange(3),
            note=rng.choice([None, "søk", f"n{rng.randrange(99)}"]),
            version=rng.choice([None, rng.randrange(4)]),
            gone=rng.choice([None, False, False, True]),
            amount=rng.choice([None, rng.randrange(100)]),
        )
        for _ in range(count)
    ]


def live(key="id", newest="ts DESC, arrival DESC", keep="gone IS NOT TRUE"):
    return f"""SELECT * EXCLUDE (arrival)
               FROM (FROM inputs QUALIFY row_number() OVER (PARTITION BY {key} ORDER BY {newest}) = 1) WHERE {keep}"""


def values(files, *columns):
    return sorted(tuple(row[name] for name in columns) for row in pq.read_table(files).to_pylist())


def test_the_newest_row_of_each_key_is_written_unless_it_is_a_delete(tmp_path):
    files, inputs = write(tmp_path, *map(updates, range(3)), formats=("parquet", "csv"))

    report, outputs = compact(tmp_path, files, upsertConfig=FULL)

    assert_same_rows(outputs, live(), inputs)
    keys = len(set(inputs["id"].to_pylist()))
    assert (report["before"]["rows"], report["combinedRows"]) == (len(inputs), len(inputs) - keys)
    assert report["droppedRows"] == keys - report["after"]["rows"] > 0
    assert report["warnings"] == []


def test_a_composite_key_and_baseline_rows(tmp_path):
    files, inputs = write(tmp_path, *map(updates, range(2)))
    schema = SCHEMA | {"primaryKeyColumns": ["shop", "id"]}
    _, outputs = compact(tmp_path, files, schema=schema, upsertConfig=FULL | {"comparisonColumns": ["version"]})
    assert_same_rows(outputs, live("shop, id", "version DESC NULLS LAST, arrival DESC"), inputs)


def test_each_partition_has_its_own_keys_and_files_of_a_bounded_size(tmp_path):
    files, inputs = write(tmp_path, *map(updates, range(2)))
    by_shop = {"columnPartitionMap": {"shop": {"functionName": "Modulo", "numPartitions": 2}}}

    report, outputs = compact(
        tmp_path,
        files,
        upsertConfig=FULL,
        tableIndexConfig=NULLS | {"segmentPartitionConfig": by_shop},
        task={"taskTypeConfigsMap": {"UpsertCompactMergeTask": {"maxNumRecordsPerSegment": "250"}}},
    )

    assert_same_rows(outputs, live("id, shop % 2"), inputs)
    assert max(entry["rows"] for entry in report["outputs"]) == 250
    for entry in report["outputs"]:
        assert {shop % 2 for (shop,) in values(entry["path"], "shop")} == {entry["partition"]}


def test_a_dedup_table_keeps_the_first_row(tmp_path):
    files, inputs = write(tmp_path, *map(updates, range(3)))
    _, outputs = compact(tmp_path, files, dedupConfig={"dedupEnabled": True})
    assert_same_rows(outputs, live(newest="arrival", keep="true"), inputs)


def test_partial_upserts_merge_the_rows_that_win_on_arrival(tmp_path):
    files, inputs = write(tmp_path, *map(updates, range(3)), formats=("csv", "parquet"))
    _, outputs = compact(tmp_path, files, upsertConfig=PARTIAL)
    query = """SELECT id, arg_max(shop, arrival) AS shop, arg_max(note, arrival) AS note, max(version) AS version,
                      arg_max(gone, arrival) AS gone, sum(amount) AS amount, max(ts) AS ts
               FROM (FROM inputs QUALIFY ts = max(ts) OVER (PARTITION BY id ORDER BY arrival)) GROUP BY id"""
    assert_same_rows(outputs, query, inputs)


def test_it_leaves_the_rows_that_a_load_leaves(tmp_path, cluster, new_table):
    upsert = PARTIAL | {"deleteRecordColumn": "gone", "deletedKeysTTL": 1}
    parts = [updates(seed) for seed in range(2)]
    table = new_table(
        schema={key: SCHEMA[key] for key in SCHEMA if key != "schemaName"}, upsertConfig=upsert, **DEFAULTS
    )
    table.load(parts[0] + parts[1])
    exported = run_tamp("export", table.name, "--controller", cluster.url, "--output", tmp_path / "loaded.parquet")
    assert exported.returncode == 0, exported.stderr

    _, outputs = compact(tmp_path, write(tmp_path, *parts)[0], upsertConfig=upsert)

    assert_same_rows(outputs, "FROM inputs", pq.read_table(tmp_path / "loaded.parquet"))


def test_a_winner_inherits_the_comparison_columns_that_it_lacks(tmp_path):
    files, _ = write(
        tmp_path,
        [order("a", version=5, note="first"), order("a", amount=1, note="second"), order("b", amount=2, note="first")],
        [order("a", version=4, note="late"), order("b", amount=2, note="tie"), order("b", amount=1, note="late")],
    )
    _, outputs = compact(tmp_path, files, upsertConfig={"mode": "FULL", "comparisonColumns": ["version", "amount"]})
    assert values(outputs, "id", "version", "amount", "note") == [("a", 5, 1, "second"), ("b", None, 2, "tie")]


@pytest.mark.parametrize("mode", ["FULL", "PARTIAL"])
def test_no_live_row_is_marked_as_out_of_order(tmp_path, mode):
    files, _ = write(tmp_path, [order("a", 2, gone=True), order("a", 1), order("b")])
    _, outputs = compact(tmp_path, files, upsertConfig={"mode": mode, "outOfOrderRecordColumn": "gone"})
    assert values(outputs, "id", "ts", "gone") == [("a", T0 + 2, False), ("b", T0, False)]


def test_a_bad_row_is_an_error_or_else_supersedes_nothing(tmp_path):
    rows = {"id": ["a", "a", None], "amount": ["1", "many", "3"], "ts": [T0, T0 + 1, T0]}
    pq.write_table(pa.table(rows).slice(0, 2), tmp_path / "value.parquet")
    pq.write_table(pa.table(rows).slice(2), tmp_path / "key.parquet")
    assert "value.parquet: row 2, column 'amount'" in refusal(tmp_path, ["value.parquet"], upsertConfig=FULL)
    assert "key.parquet: row 1, column 'id'" in refusal(tmp_path, ["key.parquet"], upsertConfig=FULL)

    report, outputs = compact(tmp_path, ["value.parquet", "key.parquet"], upsertConfig=FULL, ingestionConfig=LENIENT)

    assert values(outputs, "id", "amount") == [("a", 1)]
    assert (report["before"]["rows"], report["combinedRows"], report["droppedRows"]) == (3, 0, 2)


def test_a_sum_that_overflows_is_a_bad_row(tmp_path):
    files, _ = write(tmp_path, [order("a", amount=2**31 - 2)], [order("a", amount=2), order("a", amount=1)])
    assert f"{files[1]}: row 1, column 'amount'" in refusal(tmp_path, files, upsertConfig=PARTIAL)

    report, outputs = compact(tmp_path, files, upsertConfig=PARTIAL, ingestionConfig=LENIENT)

    assert (values(outputs, "amount"), report["droppedRows"]) == ([(2**31 - 1,)], 1)
    assert any("INCREMENT" in warning for warning in report["warnings"])


def test_a_column_that_is_spelled_like_the_comparison_column_is_not_taken_for_it(tmp_path):
    schema = SCHEMA | {"metricFieldSpecs": [column("ver_sion", "LONG")]}
    pq.write_table(pa.table({"id": ["a", "a"], "ver_sion": [2, 1], "ts": [T0, T0]}), tmp_path / "a.parquet")
    _, outputs = compact(tmp_path, ["a.parquet"], schema=schema, upsertConfig=FULL | {"comparisonColumns": ["version"]})
    assert values(outputs, "version", "ver_sion") == [(None, 1)]


def test_if_every_key_is_deleted_no_file_is_written(tmp_path):
    files, _ = write(tmp_path, [order("a"), order("a", 1, gone=True)], [])
    report, outputs = compact(tmp_path, files, upsertConfig=FULL)
    assert (outputs, report["combinedRows"], report["droppedRows"]) == ([], 1, 1)


def test_merge_levels_are_refused(tmp_path):
    files, _ = write(tmp_path, [order("a")])
    assert "upsert table" in refusal(tmp_path, files, upsertConfig=FULL, merge=level())
    assert "upsert table" in refusal(tmp_path, files, "--level", "day", upsertConfig=FULL)


# A child's peak starts at its parent's, so a small process stands between pytest and Tamp.
PRINT_PEAK_KIB = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"""


def compact_within(limit, folder, files, **config):
    """The report of a run that has kept to its memory limit."""
    words = [
        sys.executable,
        "-c",
        PRINT_PEAK_KIB,
        TAMP,
        *command(folder, files, "--memory-limit", str(limit), **config),
    ]
    result = subprocess.run(words, cwd=folder, env=ENV, capture_output=True, check=False)
    assert result.returncode == 0, result.stderr
    assert_within_memory(int(result.stderr.split()[-1]), limit)
    return json.loads(result.stdout)


def test_long_values_that_a_file_holds_once_stay_within_the_memory_limit(tmp_path):
    rows = 20_000
    text = pa.DictionaryArray.from_arrays(pa.array([0, 1] * (rows // 2), pa.int32()), ["a" * 4000, "b" * 4000])
    pq.write_table(
        pa.table({"id": text, "note": text, "amount": [1] * rows, "ts": [T0] * rows}), tmp_path / "a.parquet"
    )
    compact_within(128 << 20, tmp_path, ["a.parquet"], upsertConfig=PARTIAL)
    assert values(tmp_path / "out", "id", "amount") == [("a" * 4000, rows // 2), ("b" * 4000, rows // 2)]


@pytest.mark.parametrize("mode", ["FULL", "PARTIAL"])
def test_a_key_set_several_times_the_memory_limit(tmp_path, mode):
    limit, keys, padding = 128 << 20, 400_000, "k" * 1000
    for name, step, amount in (("a.parquet", 1, 1), ("b.parquet", 4, 2)):
        duckdb.sql(f"""COPY (SELECT '{padding}' || i AS id, i AS version, {amount} AS amount, {T0} AS ts
                             FROM range(0, {keys}, {step}) t(i)) TO '{tmp_path / name}' (ROW_GROUP_SIZE 4096)""")

    report = compact_within(limit, tmp_path, ["a.parquet", "b.parquet"], upsertConfig={"mode": mode})

    assert report["spilledBytes"] > 3 * limit
    right = f"id = '{padding}' || version AND amount = if(version % 4 = 0, 2, 1)"
    counts = f"SELECT count(*), count(DISTINCT version) FILTER ({right}) FROM '{tmp_path}/out/*.parquet'"
    assert duckdb.sql(counts).fetchall() == [(keys, keys)]
