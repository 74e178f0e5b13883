"""CSV and config files as people save them, and Parquet as any writer does, give the rows of a clean file."""

import datetime
import json
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from servers import Cli, run_tamp
from tables import column, make_config, make_schema, time_column

SCHEMA = make_schema(
    "sales",
    dimensionFieldSpecs=[column("unit_name", "STRING", defaultNullValue="Zoë"), column("paid", "BOOLEAN")],
    metricFieldSpecs=[],
    dateTimeFieldSpecs=[time_column("TIMESTAMP", "TIMESTAMP")],
)
CLEAN = "unit_name,paid,ts\n,true,2026-03-04 14:30:00\n"
ROWS = [{"unit_name": "Zoë", "paid": True, "ts": datetime.datetime(2026, 3, 4, 14, 30, tzinfo=datetime.UTC)}]


def compact(folder, file, schema=SCHEMA, config=None, encoding="utf-8", **options):
    (folder / "schema.json").write_text(json.dumps(schema, ensure_ascii=False), encoding=encoding)
    (folder / "table.json").write_text(json.dumps(config or make_config("sales")), encoding=encoding)
    words = ["--schema", "schema.json", "--table", "table.json", "--reader-options", json.dumps(options)]
    return run_tamp("compact", *words, "--output", "out", "--threads", 1, file, cwd=folder)


def compact_csv(folder, text, **settings):
    (folder / "in.csv").write_text(text)
    return compact(folder, "in.csv", **settings)


def rows_of(folder, result):
    assert result.returncode == 0, result.stderr
    return pq.read_table(folder / "out").to_pylist()


@pytest.mark.parametrize(
    "text",
    [
        '"Unit\nname",Paid\u00a0,\u200bTS\n,true,2026-03-04 14:30:00\n',
        "unit_name;paid;ts\n;WAHR;04.03.2026 14:30\n",
        'unit_name,paid,ts\n,y,"Wed, 04 Mar 2026 14:30:00 GMT"\n',
        'unit_name,paid,ts\n,y,"March 4th, 2026, 2:30\u202fPM"\n',
    ],
)
def test_names_booleans_and_dates_in_their_common_spellings(tmp_path, text):
    assert rows_of(tmp_path, compact_csv(tmp_path, text)) == ROWS


@pytest.mark.parametrize(("date", "order"), [("3/4/26", "MDY"), ("04.03.26", "DMY"), ("4-Mar-26", "DMY")])
def test_a_year_of_two_digits_takes_the_option(tmp_path, date, order):
    text = f"unit_name,paid,ts\n,true,{date} 14:30\n"
    refused = compact_csv(tmp_path, text)
    assert refused.returncode == 1
    assert f"line 2, column 'ts': '{date} 14:30' has a year of two digits" in refused.stderr
    assert "recordReader.prop.dateOrder" in refused.stderr
    assert rows_of(tmp_path, compact_csv(tmp_path, text, dateOrder=order)) == ROWS


def test_a_date_of_eight_digits_is_not_silently_taken_for_milliseconds(tmp_path):
    config = make_config("sales") | {"segmentsConfig": {}}
    assert "look like dates" in compact_csv(tmp_path, "paid,ts\ntrue,20260304\n", config=config).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_configs_as_windows_saves_them(tmp_path, standalone, encoding):
    assert rows_of(tmp_path, compact_csv(tmp_path, CLEAN, encoding=encoding)) == ROWS
    cli = Cli(standalone.url)
    cli.text("table", "create", "--schema", "schema.json", "--table", "table.json", cwd=tmp_path)
    assert cli.json("table", "show", "sales")["schema"]["dimensionFieldSpecs"][0]["defaultNullValue"] == "Zoë"


def test_a_config_in_a_legacy_encoding_is_refused_with_advice(tmp_path):
    result = compact_csv(tmp_path, CLEAN, encoding="cp1252")
    assert (result.returncode, "schema.json" in result.stderr, "save the file as UTF-8" in result.stderr) == (
        1,
        True,
        True,
    )


def test_a_config_may_write_scalars_as_strings_or_not(tmp_path):
    fields = [column("unit_name", "STRING", maxLength="2", singleValueField="true", defaultNullValue=7)]
    config = make_config("sales", ingestionConfig={"continueOnError": "true"})
    text = "unit_name,ts\nabc,2026-03-04\n,2026-03-04\nbad,noon\n"
    result = compact_csv(
        tmp_path, text, schema=SCHEMA | {"dimensionFieldSpecs": fields}, config=config, skipHeader=False
    )
    assert [row["unit_name"] for row in rows_of(tmp_path, result)] == ["ab", "7"]


ENCODINGS = {
    "text": ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"],
    "whole": ["PLAIN", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "real": ["PLAIN", "BYTE_STREAM_SPLIT", "PLAIN"],
    "exact": ["PLAIN", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
    "flag": ["PLAIN", "RLE", "RLE"],
}


def test_every_codec_encoding_and_page_version(tmp_path):
    rows = [
        {"text": f"é{i}", "whole": i**5, "real": i / 7, "exact": Decimal(i) / 4, "flag": i % 3 == 0} for i in range(300)
    ] + [dict.fromkeys(ENCODINGS)]
    data = pa.Table.from_pylist(rows)
    (tmp_path / "in").mkdir()
    for i, codec in enumerate(["none", "snappy", "gzip", "brotli", "zstd", "lz4"]):
        pq.write_table(
            data,
            tmp_path / f"in/{codec}.parquet",
            compression=codec,
            use_dictionary=False,
            column_encoding={name: choices[i % 3] for name, choices in ENCODINGS.items()},
            data_page_version=f"{1 + i % 2}.0",
        )
    duckdb.sql(f"COPY data TO '{tmp_path}/in/duckdb.parquet' (PARQUET_VERSION V2)")
    types = ["STRING", "LONG", "DOUBLE", "BIG_DECIMAL", "BOOLEAN"]
    schema = {"schemaName": "sales", "dimensionFieldSpecs": list(map(column, ENCODINGS, types))}
    result = compact(tmp_path, "in", schema=schema, config=make_config("sales") | {"segmentsConfig": {}})
    assert rows_of(tmp_path, result) == rows * 7
