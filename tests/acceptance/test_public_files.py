"""The public data files, loaded and merged by a cluster, and judged by DuckDB, fastavro and Python's own readers."""

import collections
import csv
import datetime
import json
import math
import struct

import duckdb
import fastavro
import pyarrow.parquet as pq
import pytest

from api import wait_until
from servers import PUBLIC_DATA, Cli
from tables import Table, make_config

# With no such folder, one case that skips.
PARQUET_FILES = sorted(path.name for path in (PUBLIC_DATA / "parquet").glob("*")) or ["absent"]
# Spark overflowed when it wrote the last value, and readers disagree on what that stands for.
REFUSED = {"int96_from_spark.parquet": ["column 'a'", "INT96"]}
# DuckDB lacks the old LZ4 codec.
READ_BY_PYARROW = {"hadoop_lz4_compressed.parquet", "non_hadoop_lz4_compressed.parquet"}
SCORE_COLUMNS = "playerId,name,game,score,timestampInEpoch,deleted"
SCORE_TIME = {"timeColumnName": "timestampInEpoch"}


@pytest.fixture
def cli(cluster, table_name):
    yield Cli(cluster.url)
    cluster.api.request("DELETE", f"/tables/{table_name}_OFFLINE")


def read(path):
    if path.name in READ_BY_PYARROW:
        return pq.read_table(path).to_pylist()
    data = duckdb.sql(f"FROM '{path}'").to_arrow_table()
    return data.to_pylist(maps_as_pydicts="strict")


def canonical(value, data_type):
    """Equal for equal values, whether a reader gives text as bytes, a time with a zone, or JSON as text."""
    if isinstance(value, list) and data_type != "JSON":
        return tuple(canonical(element, data_type) for element in value)
    if value is None:
        return None
    if data_type == "JSON":
        return json.dumps(json.loads(value) if isinstance(value, str) else value, sort_keys=True)
    if data_type == "STRING" and isinstance(value, bytes):
        return value.decode()
    if isinstance(value, datetime.datetime):
        return value if value.tzinfo else value.replace(tzinfo=datetime.UTC)
    return "NaN" if isinstance(value, float) and math.isnan(value) else value


def types_of(schema):
    return {field["name"]: field["dataType"] for key in schema if key.endswith("FieldSpecs") for field in schema[key]}


def counted(rows, types):
    assert all(row.keys() == types.keys() for row in rows)
    return collections.Counter(tuple(canonical(row[name], types[name]) for name in types) for row in rows)


def stored_rows(cli, name):
    files = [segment["uri"] for segment in cli.json("table", "segments", name)]
    return (
        duckdb.sql(f"FROM read_parquet({files}, hive_partitioning = false)").to_arrow_table().to_pylist()
        if files
        else []
    )


@pytest.mark.parametrize("name", PARQUET_FILES)
def test_a_file_loads_through_init_and_survives_a_merge(public_data, cli, table_name, tmp_path, name):
    path = public_data / "parquet" / name
    init = ["init", "--output", tmp_path, "--name", table_name, path]
    if name in REFUSED:
        cli.fails(*init, naming=[name, *REFUSED[name]])
        return
    cli.text(*init)
    cli.text("table", "create", "--schema", tmp_path / "schema.json", "--table", tmp_path / "table.json")
    for _ in range(2):
        cli.text("load", table_name, path)

    def merged():  # The table's own schedule may be at work too.
        cli.text("task", "run", "MergeRollupTask", "--table", table_name, "--repeat")
        return all(segment["mergeLevel"] for segment in cli.json("table", "segments", table_name))

    wait_until(merged, "every segment is merged")
    types = types_of(json.loads((tmp_path / "schema.json").read_text()))
    assert counted(stored_rows(cli, table_name), types) == counted(read(path) * 2, types)


def as_float32(text):
    return struct.unpack("f", struct.pack("f", float(text)))[0]


PARSERS = {
    "INT": int,
    "LONG": int,
    "FLOAT": as_float32,
    "DOUBLE": float,
    "BOOLEAN": lambda text: {"true": True, "false": False}[text.lower()],
    "STRING": str,
    "JSON": str,
    "BYTES": bytes.fromhex,
}


def parsed_rows(path, schema, header):
    fields = [field for key in schema if key.endswith("FieldSpecs") for field in schema[key]]

    def parse(field, text):
        if not text:
            return None
        convert = PARSERS[field["dataType"]]
        return (
            list(map(convert, text.split(";"))) if field.get("singleValueField") in (False, "false") else convert(text)
        )

    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    records = csv.DictReader(lines, fieldnames=header and header.split(","))
    return [{field["name"]: parse(field, record[field["name"]].strip()) for field in fields} for record in records]


PINOT_CSV = {
    "userFactEvents/p0.csv": ("userFactEvents_schema.json", "userFactEvents_offline_table_config.json", 5050),
    "userFactEvents/p1.csv": ("userFactEvents_schema.json", "userFactEvents_offline_table_config.json", 5054),
    "gameScores/gameScores.csv": ("upsert_table_test.schema", None, 10),
    "gameScores/gameScores_large.csv": ("upsert_table_test.schema", None, 1000),
    "gameScores/gameScores_partial_upsert.csv": ("partial_upsert_table_test.schema", None, 10),
    "featureTest1/FeatureTest1-data-00.csv": ("FeatureTest1-schema.json", "feature-test-1.json", 10),
}


def test_no_csv_file_of_pinots_is_left_out(public_data):
    folder = public_data / "pinot"
    assert {str(path.relative_to(folder)) for path in folder.rglob("*.csv")} == set(PINOT_CSV)


def with_options(path, folder):
    """The file as Pinot's own tests load it, and its reader's options."""
    if path.parent.name == "gameScores":
        return path, {"header": SCORE_COLUMNS}
    if path.parent.name != "featureTest1":
        return path, {}
    filled = folder / path.name
    filled.write_text(path.read_text().replace("__GENERATION_NUMBER__", "1"))
    return filled, json.loads((path.parent / "recordReaderConfig.json").read_text())


@pytest.mark.parametrize("name", PINOT_CSV)
def test_a_csv_file_of_pinots_loads_under_its_own_schema(public_data, cluster, cli, table_name, tmp_path, name):
    schema_name, config_name, rows = PINOT_CSV[name]
    folder = (public_data / "pinot" / name).parent
    schema = json.loads((folder / schema_name).read_text()) | {"schemaName": table_name}
    config = (
        json.loads((folder / config_name).read_text()) if config_name else make_config(table_name, segments=SCORE_TIME)
    )
    Table(cluster, schema, config | {"tableName": table_name})
    path, options = with_options(public_data / "pinot" / name, tmp_path)

    assert cli.json("load", table_name, path, "--reader-options", json.dumps(options))["rows"] == rows

    types = types_of(schema)
    assert counted(stored_rows(cli, table_name), types) == counted(
        parsed_rows(path, schema, options.get("header")), types
    )


@pytest.mark.parametrize("name", PINOT_CSV)
def test_a_csv_file_of_pinots_loads_through_init(public_data, cli, table_name, tmp_path, name):
    path, options = with_options(public_data / "pinot" / name, tmp_path)
    inputs = ["--reader-options", json.dumps(options), path]
    cli.text("init", "--output", tmp_path, "--name", table_name, *inputs)
    cli.text("table", "create", "--schema", tmp_path / "schema.json", "--table", tmp_path / "table.json")
    assert cli.json("load", table_name, *inputs)["rows"] == PINOT_CSV[name][2]

    schema = json.loads((tmp_path / "schema.json").read_text())
    types = types_of(schema)
    assert counted(stored_rows(cli, table_name), types) == counted(
        parsed_rows(path, schema, options.get("header")), types
    )


def records_of(path):
    with path.open("rb") as file:
        return (
            list(fastavro.reader(file))
            if path.suffix == ".avro"
            else [json.loads(line) for line in file if line.strip()]
        )


@pytest.mark.parametrize(
    "files", ["airlineStats/*.avro", "onTime*/*.avro", "client*/*.avro", "dedup/*.avro", "*/dailySales.json"]
)
def test_pinots_avro_and_json_files_load_through_init(public_data, cli, table_name, tmp_path, files):
    paths = sorted((public_data / "pinot").glob(files))
    cli.text("init", "--output", tmp_path, "--name", table_name, *paths)
    cli.text("table", "create", "--schema", tmp_path / "schema.json", "--table", tmp_path / "table.json")
    cli.text("load", table_name, *paths)

    types = types_of(json.loads((tmp_path / "schema.json").read_text()))
    assert counted(stored_rows(cli, table_name), types) == counted(
        [row for path in paths for row in records_of(path)], types
    )
