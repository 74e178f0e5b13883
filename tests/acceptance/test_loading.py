"""Uploads: files as people save them load, and bad ones change nothing."""

import datetime
import json

import pyarrow as pa
import pytest

from tables import column, days_ago, event, events, file_bytes, make_schema, to_arrow

TS = days_ago(3)
HEADER = "page,country,clicks,revenue,ts\n"
GOOD_LINE = f"home,SE,1,0.5,{TS}\n"
GOOD_PARQUET = file_bytes(to_arrow(make_schema("any"), events(TS)))


def csv(*lines):
    return (HEADER + "".join(lines)).encode()


def test_a_raw_body_loads_like_a_form(api, new_table):
    table = new_table()
    options = json.dumps({"inputFormat": "csv", "recordReader.prop.delimiter": ";"})
    body = csv(GOOD_LINE).replace(b",", b";")
    reply = api.post("/ingestFromFile", body, tableNameWithType=table.name, batchConfigMapStr=options)
    assert reply["status"].startswith(f"Successfully ingested file into table: {table.name} as segment: ")
    assert (set(reply["segments"]), reply["rows"], reply["warnings"]) == (table.segment_names(), 1, [])
    assert table.rows("page", "country", "clicks", "revenue", "ts") == [("home", "SE", 1, 0.5, TS)]


def test_a_spreadsheet_export_loads_like_a_clean_file(new_table):
    table = new_table()
    text = f'\ufeffts,note,page,clicks\r\n{TS},x,"two\r\nlines, ""quoted""",3\r\n{TS},y,007,\r\n\r\n'
    reply = table.upload("Book 1.CSV", text.encode()).json()
    assert table.rows("page", "clicks", "country") == [("007", None, None), ('two\r\nlines, "quoted"', 3, None)]
    assert "note" in " ".join(reply["warnings"])


def test_a_repeated_idempotency_key_loads_once(new_table):
    table = new_table()
    first = table.upload("a.csv", csv(GOOD_LINE), key="batch-1").json()
    again = table.upload("a.csv", csv(GOOD_LINE), key="batch-1").json()
    assert again["segments"] == first["segments"]
    table.upload("a.csv", csv(GOOD_LINE * 2), key="batch-1").assert_error(409, "batch-1")
    assert len(table.rows("page")) == 1

    table.upload("a.csv", csv(GOOD_LINE), key="batch-2").json()
    assert len(table.rows("page")) == 2


def test_a_key_whose_upload_was_refused_can_be_used_for_the_corrected_file(new_table):
    table = new_table()
    table.upload("a.csv", csv(f"home,SE,many,0.5,{TS}\n"), key="batch-1").assert_error(400, "many")
    assert table.upload("a.csv", csv(GOOD_LINE), key="batch-1").json()["rows"] == 1


def parquet_with(**columns):
    return file_bytes(pa.table({"page": ["a", "b"], "ts": [TS, TS]} | columns))


BAD_FILES = {
    "truncated.parquet": (GOOD_PARQUET[:-20], []),
    "text.parquet": (csv(GOOD_LINE), []),
    "scrambled.parquet": (GOOD_PARQUET[:4] + b"\xff" * 200 + GOOD_PARQUET[204:], []),
    "word.parquet": (parquet_with(clicks=["1", "many"]), ["row 2", "clicks", "many"]),
    "fraction.parquet": (parquet_with(clicks=[1.0, 2.5]), ["row 2", "clicks"]),
    "unsigned.parquet": (parquet_with(clicks=pa.array([1, 2**63], pa.uint64())), ["row 2", "clicks"]),
    "nested.parquet": (parquet_with(clicks=[{"a": 1}, {"a": 2}]), ["clicks"]),
    "seconds.parquet": (parquet_with(ts=[TS // 1000] * 2), ["ts"]),
    "word.csv": (csv(GOOD_LINE, f"home,SE,many,0.5,{TS}\n"), ["line 3", "clicks", "many"]),
    "overflow.csv": (csv(f"home,SE,{2**63},0.5,{TS}\n"), ["line 2", "clicks", str(2**63)]),
    "last-row.csv": (csv(GOOD_LINE * 200_000, "home,SE,1,0.5,noon\n"), ["line 200002", "ts", "noon"]),
    "ragged.csv": (csv(GOOD_LINE, "home,SE\n"), ["line 3"]),
    "timeless.csv": (b"page,clicks\nhome,1\n", ["ts"]),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_whole_and_the_cause_is_named(new_table, name):
    content, causes = BAD_FILES[name]
    table = new_table()
    table.load([event(TS)])
    before = table.snapshot()["segments"]

    table.upload(name, content).assert_error(400, name, *causes)

    assert table.snapshot()["segments"] == before
    table.load([event(TS)])
    table.assert_holds()


def test_an_empty_upload_is_refused(new_table):
    new_table().upload("empty.parquet", b"").assert_error(400, "empty")


def test_continue_on_error_loads_the_rest_and_warns(new_table):
    table = new_table(ingestionConfig={"continueOnError": True})
    reply = table.upload("a.csv", csv(GOOD_LINE, "home,SE,1,0.5,noon\n", GOOD_LINE)).json()
    assert reply["rows"] == len(table.rows("page")) == 2
    assert reply["warnings"]


def test_long_text_is_cut_only_where_the_schema_asks(new_table):
    table = new_table(
        schema={"dimensionFieldSpecs": [column("page", "STRING"), column("country", "STRING", maxLength=2)]}
    )
    table.load([event(TS, page="é" * 5000, country="Österreich")])
    assert table.rows("page", "country") == [("é" * 5000, "Ös")]


def test_bad_upload_requests(api, new_table):
    table = new_table()
    content = csv(GOOD_LINE)
    api.upload("nowhere_OFFLINE", "a.csv", content).assert_error(404, "nowhere_OFFLINE")
    api.request("POST", "/ingestFromFile", content).assert_error(400, "tableNameWithType")
    table.upload("a.csv", content, options={"inputFormat": "xlsx"}).assert_error(400, "xlsx")
    reply = api.request("POST", "/ingestFromFile", content, tableNameWithType=table.name, batchConfigMapStr="{")
    reply.assert_error(400, "batchConfigMapStr")
    assert table.segments() == []


@pytest.mark.parametrize(
    ("data_type", "default", "stored"),
    [
        ("INT", "+7", 7),
        ("LONG", -(2**63), -(2**63)),
        ("FLOAT", "-Infinity", float("-inf")),
        ("DOUBLE", 1e300, 1e300),
        ("BIG_DECIMAL", "1.5e3", 1500),
        ("BOOLEAN", 1, True),
        ("TIMESTAMP", "2026-03-01 00:00:00", datetime.datetime(2026, 3, 1, tzinfo=datetime.UTC)),
        ("STRING", "", ""),
        ("JSON", "null", "null"),
        ("BYTES", "00fF", b"\x00\xff"),
        ("UUID", "61D16C75699446B7A15B8B538852E50E", "61d16c75-6994-46b7-a15b-8b538852e50e"),
    ],
)
def test_a_missing_column_takes_its_default(new_table, data_type, default, stored):
    table = new_table(schema={"dimensionFieldSpecs": [column("extra", data_type, defaultNullValue=default)]})
    table.upload("a.csv", csv(GOOD_LINE)).json()
    assert table.rows("extra") == [(stored,)]
