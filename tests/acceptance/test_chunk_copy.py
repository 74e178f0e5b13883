"""A concat keeps large row groups as they are. Two other readers have to find the same rows in its output."""

import math
import shutil

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from readers import READERS, published
from servers import run_tamp
from tables import DAY, assert_same_rows, days_ago, file_bytes, level, make_schema
from test_compact_command import command, compact

LARGE = 50_000
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def rows_of(count, day=3, span=DAY, seed=0):
    """The default columns, in another order than the schema's."""
    rng = np.random.default_rng(seed)
    return pa.table(
        {
            "ts": days_ago(day) + rng.integers(0, span, count),
            "revenue": pa.array(rng.integers(0, 400, count) / 4, mask=rng.random(count) < 0.1),
            "clicks": rng.integers(0, 100, count),
            "country": pa.array(["SE", "BR", None]).take(rng.integers(0, 3, count)),
            "page": pa.array([f"/søk/{number}" for number in rng.integers(0, 10**9, count)]),
        }
    )


def write(folder, parts, **options):
    (folder / "in").mkdir(exist_ok=True)
    for number, part in enumerate(parts):
        pq.write_table(part, folder / "in" / f"{number}.parquet", **({"compression": "zstd"} | options))


def assert_in_order(files, parts):
    inputs = pa.concat_tables(parts)
    assert_same_rows(files, "FROM inputs", inputs)
    assert pa.concat_tables(pq.read_table(file).select(inputs.column_names) for file in files).equals(inputs)


@pytest.mark.parametrize("pages", ["1.0", "2.0"])
def test_large_row_groups_are_copied_and_the_rows_keep_their_order(tmp_path, pages):
    parts = [rows_of(count, seed=seed) for seed, count in enumerate([LARGE, 10, LARGE + 7, LARGE, LARGE, 5])]
    write(tmp_path, parts, row_group_size=LARGE, data_page_version=pages)

    report, files = compact(tmp_path, level(maxNumRecordsPerSegment="120000"), "in")

    assert report["copiedRows"] == 3 * LARGE
    assert [output["rows"] for output in report["outputs"]] == [120_000, 80_022]
    assert_in_order(files, parts)
    times = pq.read_table(files[1])["ts"].to_numpy()
    assert (report["outputs"][1]["startTimeMs"], report["outputs"][1]["endTimeMs"]) == (times.min(), times.max())


@pytest.mark.parametrize(
    ("merge", "options", "span"),
    [
        (level() | {"copyColumnChunks": "false"}, {}, DAY),
        (level(), {"compression": "snappy"}, DAY),
        (level(), {"use_dictionary": False, "use_byte_stream_split": ["revenue"]}, DAY),
        (level(), {"write_statistics": False}, DAY),
        (level(), {"row_group_size": LARGE - 1}, DAY),
        (level(), {}, 2 * DAY),
    ],
)
def test_other_row_groups_are_encoded_again(tmp_path, merge, options, span):
    parts = [rows_of(LARGE, span=span)]
    write(tmp_path, parts, **options)
    report, files = compact(tmp_path, merge, "in")
    assert report["copiedRows"] == 0
    assert_same_rows(files, "FROM inputs", parts[0])


def test_a_copied_nan_is_not_hidden_by_its_writers_bounds(tmp_path):
    part = rows_of(LARGE)
    write(tmp_path, [part.set_column(1, "revenue", pa.array([math.nan] + [1.0] * (LARGE - 1)))])
    report, [file] = compact(tmp_path, level(), "in")
    assert report["copiedRows"] == LARGE
    assert duckdb.read_parquet(str(file)).filter("revenue > 2").count("*").fetchall() == [(1,)]


def refusal(folder, merge, **documents):
    result = run_tamp(*command(folder, merge, "in", **documents), cwd=folder)
    assert (result.returncode, (folder / "out").exists()) == (1, False)
    return result.stderr


def patch(folder, change):
    path = folder / "in" / "0.parquet"
    path.write_bytes(change(path.read_bytes()))


def test_damage_and_bad_text_are_refused_though_pages_have_no_checksum(tmp_path):
    part = rows_of(LARGE)
    write(tmp_path, [part])
    patch(tmp_path, lambda data: data.replace(ZSTD_MAGIC, bytes(4), 1))
    assert "0.parquet: the Parquet file is damaged" in refusal(tmp_path, level())

    pages = pa.array([b"p"] * 7 + [b"p\xff"] + [b"p"] * (LARGE - 8)).view(pa.string())
    write(tmp_path, [part.set_column(4, "page", pages)])
    assert "row 8, column 'page'" in refusal(tmp_path, level())


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_text_outside_a_dictionary_is_copied_only_if_each_value_is_utf8(tmp_path, encoding):
    part, options = rows_of(LARGE), {"use_dictionary": False, "column_encoding": {"page": encoding}}
    write(tmp_path, [part], **options)
    report, files = compact(tmp_path, level(), "in")
    assert report["copiedRows"] == LARGE
    assert_in_order(files, [part])
    shutil.rmtree(tmp_path / "out")

    # End to end, the two halves would make a character.
    pages = pa.array([b"p"] * (LARGE - 2) + [b"p\xc3", b"\xb8"]).view(pa.string())
    write(tmp_path, [part.set_column(4, "page", pages)], **options)
    assert f"row {LARGE - 1}, column 'page'" in refusal(tmp_path, level())


def test_a_file_with_lists_is_read_in_full_and_then_copied(tmp_path):
    schema = make_schema("events")
    schema["dimensionFieldSpecs"].append({"name": "tags", "dataType": "STRING", "singleValueField": False})
    tags = pa.array([[b"a", b"b"]] * LARGE + [[b"\xff"]]).view(pa.list_(pa.string()))
    part = rows_of(LARGE).append_column("tags", tags[:-1])
    write(tmp_path, [part])
    report, files = compact(tmp_path, level(), "in", config={"schema": schema})
    assert report["copiedRows"] == LARGE
    assert_in_order(files, [part])
    shutil.rmtree(tmp_path / "out")

    write(tmp_path, [rows_of(LARGE).append_column("tags", tags[1:])])
    assert f"row {LARGE}, column 'tags'" in refusal(tmp_path, level(), schema=schema)


def test_a_footer_with_wrong_times_is_not_believed(tmp_path):
    part = rows_of(LARGE, span=2 * DAY)
    write(tmp_path, [part])
    times = part["ts"].to_numpy()
    patch(tmp_path, lambda data: data[:-2000] + data[-2000:].replace(times.max().tobytes(), times.min().tobytes()))
    assert pq.read_metadata(tmp_path / "in" / "0.parquet").row_group(0).column(0).statistics.max == times.min()

    report, files = compact(tmp_path, level(), "in")

    assert (report["copiedRows"], len(files)) == (0, 2)
    assert_same_rows(files, "FROM inputs", part)


@pytest.mark.parametrize("name", ["clicks", "revenue"])
def test_a_footer_that_hides_nulls_does_not_keep_them_from_being_filled(tmp_path, name):
    schema = make_schema("events")
    next(field for field in schema["metricFieldSpecs"] if field["name"] == name)["defaultNullValue"] = 7
    part = rows_of(LARGE)
    holed = pa.array([None] * 37 + [1] * (LARGE - 37), part[name].type)
    write(tmp_path, [part.set_column(part.column_names.index(name), name, holed)])
    # Thrift writes the count of 37 as a field header and the byte 74.
    patch(tmp_path, lambda data: data[:-2000] + data[-2000:].replace(b"\x16\x4a", b"\x16\x00"))
    stated = pq.read_metadata(tmp_path / "in" / "0.parquet").row_group(0).column(part.column_names.index(name))
    assert stated.statistics.null_count == 0

    report, [file] = compact(tmp_path, level(), "in", config={"schema": schema})

    assert report["copiedRows"] == 0
    assert pq.read_table(file)[name].to_pylist() == [7] * 37 + [1] * (LARGE - 37)


def test_unchecked_copying_still_refuses_a_missing_time_and_a_wrong_checksum(tmp_path):
    part, merge = rows_of(LARGE), level() | {"checkCopiedFiles": "false"}
    write(tmp_path, [part.set_column(0, "ts", pa.array([None] + [days_ago(3)] * (LARGE - 1)))])
    assert "0.parquet: row 1, column 'ts': the time is missing" in refusal(tmp_path, merge)

    write(tmp_path, [part], write_page_checksum=True)
    patch(tmp_path, lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:])
    assert "0.parquet: the Parquet file is damaged" in refusal(tmp_path, merge)

    write(tmp_path, [part])
    report, files = compact(tmp_path, merge, "in")
    assert report["copiedRows"] == LARGE
    assert_in_order(files, [part])


def test_a_row_group_that_would_not_fit_in_memory_once_decoded_is_read_in_batches(tmp_path):
    rows = 2_000_000
    write(tmp_path, [rows_of(1).take(np.zeros(rows, int))], row_group_size=rows)
    report, _ = compact(tmp_path, level(), "in", "--memory-limit", "128M")
    assert (report["copiedRows"], report["outputs"][0]["rows"]) == (0, rows)


def test_a_merge_task_copies_segments_that_delta_readers_then_read(new_table):
    table = new_table(level())
    table.loaded = [rows_of(count, seed=seed) for seed, count in enumerate([LARGE, 20, LARGE])]
    for part in table.loaded:
        table.upload("part.parquet", file_bytes(part)).json()

    assert table.results(*table.merge()) == [{"copiedRows": str(2 * LARGE)}]

    table.assert_holds()
    expected = duckdb.from_arrow(pa.concat_tables(table.loaded)).filter("page > '/søk/9' AND revenue < 50")
    [(count, clicks)] = expected.aggregate("count(*), sum(clicks)").fetchall()
    for reader in READERS:
        found = reader.rows(published(table)["location"], where="page > '/søk/9' AND revenue < 50")
        assert (len(found), sum(row["clicks"] for row in found)) == (count, clicks)
