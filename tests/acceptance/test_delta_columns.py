"""Every column type through both Delta readers, and statistics that skip files but never a matching row."""

import json
import math
import shutil
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from delta_tables import OLD, UPSERT, assert_all_read, changes, values
from readers import DELTALAKE, DUCKDB, READERS, ReadError, comparable, sql_name, sql_text
from tables import column, event, file_bytes

FLOAT_MAX = 3.4028234663852886e38
DOUBLE_MAX = 1.7976931348623157e308
TEXTS = ["", "a\0\n\t\"'\\", "z" * 100, "é" * 5000, "😀" * 13, "\uffff", "\U0010ffff" * 20]
YEAR_1, YEAR_10000 = -62_135_596_800_000_000, 253_402_300_800_000_000


def decimals(*texts):
    return [Decimal(text) for text in texts]


# By name: the keys of its spec, its Arrow type, and values at the ends of that.
COLUMNS = {
    "int": ({"dataType": "INT"}, pa.int32(), [-(2**31), 0, 2**31 - 1]),
    "long": ({"dataType": "LONG"}, pa.int64(), [-(2**63), 2**53 + 1, 2**63 - 2, 2**63 - 1]),
    "float": ({"dataType": "FLOAT"}, pa.float32(), [-FLOAT_MAX, 0.1, 1e-45, 0, FLOAT_MAX, math.inf, math.nan]),
    "double": ({"dataType": "DOUBLE"}, pa.float64(), [-DOUBLE_MAX, 0.1, 5e-324, 0, DOUBLE_MAX, -math.inf, math.nan]),
    "decimal": (
        {"dataType": "BIG_DECIMAL"},
        pa.decimal128(38, 18),
        decimals(f"-{'9' * 20}.{'9' * 18}", "-1e-18", "0", "12345678901234567890.123456789012345679"),
    ),
    "whole": ({"dataType": "BIG_DECIMAL", "precision": 38}, pa.decimal128(38, 0), decimals("9" * 38, "-1")),
    "cents": ({"dataType": "BIG_DECIMAL", "precision": 4, "scale": 2}, pa.decimal128(4, 2), decimals("-99.99", ".05")),
    "boolean": ({"dataType": "BOOLEAN"}, pa.bool_(), [False, True]),
    "timestamp": (
        {"dataType": "TIMESTAMP"},
        pa.timestamp("us", "UTC"),
        [YEAR_1, -1, 0, 1_700_000_000_123_456, YEAR_10000 - 1000, YEAR_1 - 1000, YEAR_10000 - 1, YEAR_10000],
    ),
    "string": ({"dataType": "STRING"}, pa.string(), TEXTS),
    "json": ({"dataType": "JSON"}, pa.string(), ['{"a": [1, null]}', '"é"']),
    "bytes": ({"dataType": "BYTES"}, pa.binary(), [b"", b"\x00", b"\xff" * 100]),
    "uuid": ({"dataType": "UUID"}, pa.string(), ["ffffffff-ffff-ffff-ffff-ffffffffffff"]),
}
ROWS = 8
UNBOUNDED_ROWS = 3  # The last ones, which have values that the log cannot hold.


def extremes(lists=False):
    """The specs and the rows. Each column has its values and then nulls, and `row` numbers them."""
    specs, arrays = [column("row", "INT")], {"row": pa.array(range(ROWS), pa.int32())}
    for name, (spec, arrow_type, found) in COLUMNS.items():
        specs.append({"name": name, **spec})
        arrays[name] = pa.array(found + [None] * (ROWS - len(found)), arrow_type)
        if lists and name != "json":
            specs.append({"name": f"{name}s_", "singleValueField": False, **spec})
            rows = [found, [], [None], [found[0], None, found[0]]]
            arrays[f"{name}s_"] = pa.array(rows + [None] * (ROWS - len(rows)), pa.list_(arrow_type))
    data = pa.table(arrays | {"ts": [OLD] * ROWS})
    return {"dimensionFieldSpecs": specs, "metricFieldSpecs": []}, data


def load(table, data):
    table.upload("a.parquet", file_bytes(data)).json()


def test_every_type_reads_the_same_before_and_after_a_checkpoint(delta_table, tmp_path):
    schema, data = extremes(lists=True)
    table = delta_table(schema=schema)
    load(table, data)

    assert table.agreed_rows() == comparable(data)
    assert_all_read(table.copy_from_checkpoint(tmp_path / "copy"), comparable(data))


def literal(scalar, reader):
    if pa.types.is_timestamp(scalar.type):
        datafusion = f"""arrow_cast({scalar.value}, 'Timestamp(Microsecond, Some("UTC"))')"""
        return f"make_timestamptz({scalar.value})" if reader is DUCKDB else datafusion
    value = scalar.as_py()
    if isinstance(value, str):
        return " || chr(0) || ".join(map(sql_text, value.split("\0")))
    if isinstance(value, bytes):
        return f"unhex('{value.hex()}')" if reader is DUCKDB else f"X'{value.hex()}'"
    if isinstance(value, Decimal):
        return f"CAST('{value:f}' AS DECIMAL({scalar.type.precision}, {scalar.type.scale}))"
    name = {"int32": "INT", "int64": "BIGINT", "bool": "BOOLEAN"}.get(str(scalar.type), scalar.type)
    return f"CAST('{value}' AS {name})"


@pytest.mark.filterwarnings("ignore:The pyarrow engine")
def test_a_filter_finds_every_extreme_value(delta_table):
    """Each row is alone in one file, and with all the others in another. Both readers put NaN above all numbers."""
    schema, data = extremes()
    table = delta_table(schema=schema)
    for part in [data, *(data.slice(row, 1) for row in range(ROWS))]:
        load(table, part)
    bounded = ["minValues" in added["stats"] for added in table.actions("add")]
    assert bounded == [False] + [True] * (ROWS - UNBOUNDED_ROWS) + [False] * UNBOUNDED_ROWS

    for reader in READERS:
        filters = {'"float" > 1': [4, 5, 6], '"double" > 1': [4, 6], "string LIKE 'zzz%'": [2]}
        for name, (_, _, found) in COLUMNS.items():
            filters[f'"{name}" IS NULL'] = range(len(found), ROWS)
            filters[f'"{name}" IS NOT NULL'] = range(len(found))
            filters |= {f'"{name}" = ({literal(data[name][row], reader)})': [row] for row in range(len(found))}
        for where, rows in filters.items():
            result = reader.query(table.location, f'SELECT "row" FROM t WHERE {where}')
            assert sorted(result["row"].to_pylist()) == sorted([*rows, *rows]), f"{reader}: {where[:200]}"

    # What deltalake's `to_pandas` goes through, which has its own way with statistics.
    dataset = DELTALAKE.open(table.location).to_pyarrow_dataset()
    for name in COLUMNS:
        for condition in [pc.field(name).is_null(), *(pc.field(name) == value for value in data[name])]:
            assert len(dataset.to_table(["row"], condition)) == 2 * len(data.filter(condition)), str(condition)[:200]


@pytest.mark.parametrize("checkpointed", [False, True])
def test_readers_do_not_open_a_file_that_its_bounds_rule_out(delta_table, tmp_path, checkpointed):
    names = ["int", "long", "float", "double", "decimal", "timestamp", "string"]
    specs = [{"name": name, **COLUMNS[name][0]} for name in names]
    table = delta_table(schema={"dimensionFieldSpecs": specs, "metricFieldSpecs": []})
    for number in (1, 2):
        table.upload("a.csv", f"{','.join(names)},ts\n{f'{number}000,' * len(names)}{OLD + number}\n".encode()).json()
    table.version()
    copy = tmp_path / "copy"
    if checkpointed:
        table.copy_from_checkpoint(copy)
    else:
        shutil.copytree(table.location, copy, ignore=shutil.ignore_patterns("_tamp"))  # An upload may yet be deleted.
    first = min(table.segments(), key=lambda segment: segment["startTimeMs"])
    (copy / Path(first["uri"]).name).unlink()

    bounds = dict.fromkeys(names, "1500") | {"timestamp": "'1970-01-01T00:00:01.5Z'", "string": "'15'", "ts": OLD + 1}
    for reader in READERS:
        with pytest.raises(ReadError):
            reader.rows(copy)
        for name, bound in bounds.items():
            if (reader, name) != (DUCKDB, "timestamp"):  # It skips no file by that type, whoever wrote the table.
                assert values(reader.rows(copy, where=f'"{name}" > {bound}'), "int") == [2000]


def test_no_reader_takes_a_shortened_text_for_an_answer(delta_table):
    table = delta_table()
    table.load([event(OLD, page=letter * 5000) for letter in "amz"])
    table.version()
    for reader in READERS:
        ends = reader.query(table.location, "SELECT min(page) AS low, max(page) AS high FROM t")
        assert ends.to_pylist() == [{"low": "a" * 5000, "high": "z" * 5000}], reader


def test_no_reader_takes_a_hidden_rows_value_for_an_answer(delta_table):
    table = delta_table(**UPSERT)
    table.load(changes(range(5), 1))
    table.load(changes([0, 4], 2, gone=True))
    table.version()
    for reader in READERS:
        totals = reader.query(table.location, "SELECT min(id) AS low, max(id) AS high, count(id) AS n FROM t")
        assert totals.to_pylist() == [{"low": 1, "high": 3, "n": 3}], reader


def test_a_wide_table_has_statistics_for_its_first_columns_and_those_that_order_it(delta_table):
    names = [f"c{number:02}" for number in range(50)]
    schema = {"dimensionFieldSpecs": [column(name, "INT") for name in names], "metricFieldSpecs": []}
    partitions = {"columnPartitionMap": {"c45": {"functionName": "Modulo", "numPartitions": 2}}}
    table = delta_table(
        schema=schema | {"primaryKeyColumns": ["c40"]},
        tableIndexConfig={"sortedColumn": ["c42"], "segmentPartitionConfig": partitions},
    )
    table.load([dict.fromkeys(names, 1) | {"ts": OLD}])

    [added] = table.actions("add")
    assert list(json.loads(added["stats"])["minValues"]) == [*names[:32], "c40", "c42", "c45", "ts"]
    assert_all_read(table.location, table.agreed_rows(), where="c49 = 1 AND c40 = 1")


def test_odd_column_names(delta_table, tmp_path):
    names = ["a.b", 'q"x', "q'x", "q`x", "back\\slash", "__header$x", "Søk😀", "a,;{}()=", "select", "1"]
    table = delta_table(schema={"dimensionFieldSpecs": [column(name, "INT") for name in names], "metricFieldSpecs": []})
    rows = [dict.fromkeys(names, number) | {"ts": OLD} for number in (1, 2)]
    for row in rows:
        table.load([row])
    assert table.agreed_rows() == rows

    copy = table.copy_from_checkpoint(tmp_path / "copy")
    for reader in READERS:
        for name in names:
            # DuckDB fails on a filter that it hands to the log, as it takes the name for a path into a struct.
            operand = f"{sql_name(name)}::VARCHAR::INT" if reader is DUCKDB and "." in name else sql_name(name)
            assert reader.rows(copy, where=f"{operand} = 2") == rows[1:], f"{reader}: {name}"
