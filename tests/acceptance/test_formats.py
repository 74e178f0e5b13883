"""JSON, Avro, archives and key=value folders. Python's json and fastavro write the files, and judge the rows."""

import gzip
import io
import itertools
import json
import random
import subprocess
import sys
import tarfile
import uuid
import zlib
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from servers import ENV, TAMP, Cli, run_tamp
from tables import column, days_ago, event, events, file_bytes, make_config, make_schema, time_column, to_arrow

SCHEMA = make_schema("events")
TS = days_ago(5)
ROWS = [event(TS, 'søk "}{" \\'), *events(TS)]
LENIENT = {"ingestionConfig": {"continueOnError": True}}
EVENT_TYPES = {
    "page": "string",
    "country": ["null", "string"],
    "clicks": "long",
    "revenue": ["double", "null"],
    "ts": "long",
}
SYNC = b"0123456789abcdef"


class Compactor:
    """Runs `tamp compact` on files, which are given as {path: bytes}."""

    def __init__(self, folder):
        self.folder = folder
        self.runs = itertools.count()

    def prepare(self, files, *words, schema=SCHEMA, **config):
        self.home = self.folder / str(next(self.runs))
        documents = {"schema.json": schema, "table.json": make_config("events", **config)}
        saved = {f"in/{name}": content for name, content in files.items()}
        for name, content in (saved | {name: json.dumps(value).encode() for name, value in documents.items()}).items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_bytes(content)
        inputs = ["in"] if files else []
        return ["compact", "--schema", "schema.json", "--table", "table.json", "--output", "out", *words, *inputs]

    def run(self, *arguments, **options):
        command = self.prepare(*arguments, **options)
        return run_tamp(*command, cwd=self.home)

    def rows(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        self.warnings = result.stderr
        return [row for file in sorted((self.home / "out").iterdir()) for row in pq.read_table(file).to_pylist()]

    def error(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 1, result.stderr
        return result.stderr


@pytest.fixture
def compact(tmp_path):
    return Compactor(tmp_path)


def bag(rows):
    return Counter(repr(sorted(row.items())) for row in rows)


def schema_of(*columns, ts=None):
    parts = {"dimensionFieldSpecs": list(columns), "metricFieldSpecs": [], "dateTimeFieldSpecs": [ts or time_column()]}
    return make_schema("events", **parts)


def lines(rows, end="\n", encoding="utf-8", **style):
    return "".join(json.dumps(row, ensure_ascii=False, **style) + end for row in rows).encode(encoding)


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def record(types, name="Row"):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": value} for key, value in types.items()]}


def avro(rows, types=EVENT_TYPES, **options):
    out = io.BytesIO()
    fastavro.writer(out, record(types), rows, sync_marker=SYNC, **options)
    return out.getvalue()


def encoded(avro_type, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, avro_type, value)
    return out.getvalue()


def container(types, count, block, codec="null"):
    """An Avro file of one block, for what fastavro will not write."""
    header = {"avro.schema": json.dumps(record(types)), "avro.codec": codec}
    start = b"Obj\x01" + encoded({"type": "map", "values": "string"}, header) + SYNC
    return start + encoded("long", count) + encoded("bytes", block) + SYNC


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def test_json_gives_the_same_rows_however_it_was_saved(compact):
    forms = {
        "clean.jsonl": lines(ROWS),
        "no extension": lines(ROWS).rstrip(),
        "notepad.txt": lines(ROWS, "\r\n", "utf-8-sig"),
        "powershell.txt": lines(ROWS, "\r\n", "utf-16"),
        "big-endian.txt": lines(ROWS, encoding="utf-16-be"),
        "ansi.json": lines(ROWS, encoding="cp1252"),
        "blank lines.json": b"\n \n" + lines(ROWS, "\n\n"),
        "joined.json": lines(ROWS[:9], encoding="utf-8-sig") + lines(ROWS[9:], "", "utf-8-sig"),
        "pretty.json": lines(ROWS, indent=2),
        "array.json": lines([ROWS]),
        "pretty arrays.txt": lines([ROWS[:9], [], ROWS[9:]], indent="\t"),
        "upper.json": lines({key.upper(): value for key, value in reversed(row.items())} for row in ROWS),
        "sparse.json": lines({key: value for key, value in row.items() if value is not None} for row in ROWS),
        "quoted.json": lines(row | {"clicks": str(row["clicks"]), "spare": {"a": [{}]}} for row in ROWS),
    }
    assert bag(compact.rows(forms)) == bag(ROWS * len(forms))


def test_json_says_what_it_ignored_and_assumed(compact):
    assert compact.rows({"a.json": lines([{"Page": "a", "ts": TS, "spare": 1}]), "b.jsonl": b"", "c": b"[]"}) == [
        {"page": "a", "country": None, "clicks": None, "revenue": None, "ts": TS}
    ]
    for expected in ("'Page' as 'page'", "lacks: 'spare'", "'country', 'clicks'", "b.jsonl: it holds no records"):
        assert expected in compact.warnings


def test_json_values_keep_their_digits_and_their_nesting(compact):
    schema = schema_of(
        column("id", "LONG"),
        column("price", "BIG_DECIMAL"),
        column("tags", "STRING", singleValueField=False),
        column("doc", "JSON"),
        column("text", "STRING"),
    )
    values = '"id": 9007199254740993, "price": 0.100000000000000001, "tags": ["a", 2], "doc": {"a": [1]}, "text": [{}]'
    [row] = compact.rows({"a.json": f'{{{values}, "ts": {TS}}}'.encode()}, schema=schema)
    assert list(row.values()) == [2**53 + 1, Decimal("0.100000000000000001"), ["a", "2"], '{"a": [1]}', "[{}]", TS]


GOOD = lines(ROWS[:1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD + b"\r\n" + lines([event(TS, clicks="many")]), "line 3, column 'clicks': 'many'"),
        (lines([[ROWS[0], event(TS, clicks={})]], indent=1), "line 9: column 'clicks': '{}' is not a number"),
        (GOOD + GOOD[:-9], "line 2: the record is not valid JSON, as the file ends inside it"),
        (GOOD + b"42\n", "line 2: the record is not a JSON object: '42'"),
        (b'{"page": "a"}', "line 1, column 'ts': the time is missing"),
        (lines([{"data": ROWS}]), "it shares no column with the schema: it has 'data'"),
        (b'{"page": "' + b"x" * (17 << 20), "line 1: the record is longer than 16"),
    ],
    ids=range(7),
)
def test_a_json_error_names_its_line(compact, content, message):
    assert f"a.json: {message}" in compact.error({"a.json": content})


def test_continue_on_error_leaves_out_just_the_bad_lines(compact):
    bad = [b'{"page": "cut', b'{"page":', b'{"page": [1,', b"[INFO] started", b'{"ts": 1,}', b'{"PAGE": 1, "Page": 2}']
    content = b"".join(line + b"\n" + GOOD + GOOD for line in bad) + b'{"ts": 1,} ' + GOOD
    assert compact.rows({"a.json": content}, **LENIENT) == ROWS[:1] * 13
    assert "left out 7 of 20 rows; the first was at line 1" in compact.warnings


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[\n" + GOOD + b",\n", "line 4: the array is never closed"),
        (b"[\n" + GOOD + b", 7]", "line 3: an element of the array is not a JSON object"),
        (GOOD + b'{\n "page": "a"\n "ts": 1\n}\n' + GOOD, "line 2: the record, which runs to line 5, is not valid"),
        (b'{"tags": [1}' + GOOD.strip() + GOOD, "line 1: a record that shares its line with others"),
    ],
    ids=range(4),
)
def test_bad_syntax_fails_the_file_where_rows_are_not_lines(compact, content, message):
    assert message in compact.error({"a.json": content}, **LENIENT)


def test_archives_give_the_rows_of_what_they_hold(compact):
    rows = events(TS, 30_000)  # Several of every buffer on the way.
    text, csv = lines(rows), file_bytes(to_arrow(SCHEMA, rows), "csv")
    forms = {
        "a.csv.gz": gzip.compress(csv, 1),
        "members": gzip.compress(text[:1001], 1) + gzip.compress(b"") + gzip.compress(text[1001:], 1),
        "frames.csv": zstd(csv[:1001]) + zstd(csv[1001:]),
        "a.json.zst": zstd(lines([rows], encoding="utf-16")),
        "a.avro.gz": gzip.compress(avro(rows), 1),
    }
    assert bag(compact.rows(forms)) == bag(rows * len(forms))


def test_an_archive_that_cannot_be_read_whole_is_refused(compact):
    packed = gzip.compress(lines(ROWS))
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    for content, message in [
        (packed[:-4], "the gzip data are cut short"),
        (packed + packed[:20], "the gzip data are cut short"),
        (packed[:-8] + bytes(4) + packed[-4:], "the gzip data cannot be decompressed"),
        (zstd(lines(ROWS))[:-1], "the Zstandard data are cut short"),
        (gzip.compress(packed), "it is compressed twice"),
        (gzip.compress(file_bytes(to_arrow(SCHEMA, ROWS))), "Parquet cannot be read from inside gzip"),
        (tar.getvalue(), "it is in the tar format"),
    ]:
        assert f"in/a: {message}" in compact.error({"a": content}, **LENIENT)
    assert "it is a JSON file, but inputFormat says avro" in compact.error({"a": packed}, "--format", "avro")


def test_memory_does_not_grow_with_what_an_archive_holds(compact):
    piece = zstd((json.dumps(event(TS, spare="x" * 10_000)) + ",").encode() * 1000)
    files = {"a.json.zst": zstd(b"[") + piece * 30 + zstd(GOOD + b"]")}  # 300 MB on one line.
    command = compact.prepare(files, "--threads", "1", "--json")
    # A child's peak starts at its parent's size, so a small process stands between.
    measure = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"
    output = subprocess.check_output([sys.executable, "-c", measure, TAMP, *command], cwd=compact.home, env=ENV)
    report, peak_kib = output.rsplit(maxsplit=1)
    assert json.loads(report)["after"]["rows"] == 30_001
    assert int(peak_kib) < 150 << 10


def test_an_upsert_table_is_compacted_from_archives_and_folders(compact):
    def rows(clicks):
        return [{"page": str(number % 3), "clicks": clicks, "ts": TS + clicks} for number in range(5000)]

    files = {
        "country=SE/a.gz": gzip.compress(lines(rows(2))),
        "country=SE/b.gz": gzip.compress(lines(rows(1))),
        "country=BR/a.gz": gzip.compress(lines(rows(1))),
    }
    schema = SCHEMA | {"primaryKeyColumns": ["country", "page"]}
    kept = compact.rows(files, schema=schema, upsertConfig={"mode": "FULL"})
    assert Counter((row["country"], row["clicks"]) for row in kept) == {("SE", 2): 3, ("BR", 1): 3}


def test_avro_gives_the_same_rows_in_every_codec(compact):
    block = b"".join(encoded(record(EVENT_TYPES), row) for row in ROWS)
    checksum = zlib.crc32(block).to_bytes(4, "big")
    forms = {codec: avro(ROWS, codec=codec, sync_interval=200) for codec in ("null", "deflate", "bzip2")}
    forms["zstandard"] = container(EVENT_TYPES, len(ROWS), zstd(block), "zstandard")
    forms["snappy"] = container(EVENT_TYPES, len(ROWS), pa.compress(block, "snappy", asbytes=True) + checksum, "snappy")
    assert bag(compact.rows(forms | {"empty": avro([])})) == bag(ROWS * len(forms))
    assert "checksum is wrong" in compact.error({"a": forms["snappy"].replace(checksum + SYNC, bytes(4) + SYNC)})


def test_avro_types(compact):
    moment = datetime(2024, 2, 29, 1, 2, 3, 456789, UTC)
    micros = logical("long", "timestamp-micros")
    key = uuid.UUID(int=2**100 + 7)
    price = logical("bytes", "decimal", precision=30, scale=4)
    node = record({"at": micros, "raw": "bytes", "cost": price, "next": ["null", "Node"]}, "Node") | {"namespace": "n"}
    leaf = {"at": moment, "raw": b"\xff", "cost": Decimal("-0.05"), "next": None}
    leaf_json = '{"at":"2024-02-29T01:02:03.456789Z","raw":"ff","cost":-0.0500,"next":null}'
    cases = {  # The Avro type and value, and the column's type and value.
        "flag": ("boolean", True, "BOOLEAN", True),
        "least": ("long", -(2**63), "LONG", -(2**63)),
        "single": ("float", 0.1, "FLOAT", pa.scalar(0.1, pa.float32()).as_py()),
        "widened": ("float", 0.1, "DOUBLE", pa.scalar(0.1, pa.float32()).as_py()),
        "tiny": ("float", 2.0**-149, "DOUBLE", 2.0**-149),
        "endless": ("double", float("-inf"), "DOUBLE", float("-inf")),
        "raw": ("bytes", b"\x00\xff", "BYTES", b"\x00\xff"),
        "fixed": ({"type": "fixed", "name": "Id", "size": 16}, key.bytes, "UUID", str(key)),
        "key": (logical("string", "uuid"), key, "UUID", str(key)),
        "suit": ({"type": "enum", "name": "Suit", "symbols": ["A", "B"]}, "B", "STRING", "B"),
        "either": (["null", "Suit", "int"], 7, "STRING", "7"),
        "price": (price, Decimal("-12345678901234567890.0001"), "BIG_DECIMAL", Decimal("-12345678901234567890.0001")),
        "at": (["null", micros], moment, "TIMESTAMP", moment),
        "never": (["null", micros], None, "TIMESTAMP", None),
        "millis": (micros, moment, "LONG", 1709168523456),
        "day": (logical("int", "date"), date(1969, 12, 31), "STRING", "1969-12-31"),
        "counts": ({"type": "map", "values": ["null", "int"]}, {'"': 1, "b": None}, "JSON", '{"\\"":1,"b":null}'),
        "tree": (node, leaf | {"next": leaf}, "JSON", leaf_json.replace("null", leaf_json)),
        "nodes": ({"type": "array", "items": "n.Node"}, [leaf], "STRING", f"[{leaf_json}]"),
    }
    types, written, column_types, expected = ({name: case[i] for name, case in cases.items()} for i in range(4))
    content = avro(
        [written | {"tags": [1.5, None], "ts": moment}],
        types | {"tags": {"type": "array", "items": ["null", "double"]}, "ts": micros},
    )
    columns = [*itertools.starmap(column, column_types.items()), column("tags", "DOUBLE", singleValueField=False)]
    schema = schema_of(*columns, ts=time_column("INT", "1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd"))
    assert compact.rows({"a": content}, schema=schema) == [expected | {"tags": [1.5, None], "ts": 20240229}]

    raw = ["--reader-options", '{"enableLogicalTypes": false}']
    schema = schema_of(column("millis", "LONG"), ts=time_column("LONG", "1:MICROSECONDS:EPOCH"))
    assert compact.rows({"a": content}, *raw, schema=schema) == [{"millis": 1709168523456789, "ts": 1709168523456789}]


def test_damaged_avro_is_refused(compact):
    whole, huge = avro(ROWS), encoded("long", 2**60)
    for content, message in [
        (whole[:-20], "the file is cut short"),
        (whole[:30], "the Avro header: the file is cut short"),
        (whole[:-1] + b"?", "no sync marker follows it"),
        (avro(ROWS, codec="xz"), "the codec 'xz' is not supported"),
        (lines(ROWS)[1:], "it is not an Avro container file"),
        (container({"page": "Missing"}, 0, b""), "the type 'Missing' is not defined"),
        (container({"page": "string"}, 1, huge), "row 1, field 'page': a value claims"),
        (container({"page": ["null"]}, 1, b"\x02"), "has the index 1"),
        (container({"page": "null"}, 2**60, b""), "records in 0 bytes"),
        (container({"page": "null"}, 1, b"\x00"), "bytes follow the last record"),
        (container({"page": "Row"}, 1, b""), "nests more than"),
        (container({"page": {"type": "array", "items": "null"}}, 1, huge), "longer than 16"),
        (container({"page": "string"}, 1, zstd(bytes(1 << 20)) * 65, "zstandard"), "it holds more than 64"),
    ]:
        assert message in compact.error({"a.avro": content}, **LENIENT)


def test_no_changed_byte_crashes_the_avro_reader(compact):
    types = EVENT_TYPES | {"more": {"type": "map", "values": {"type": "array", "items": ["null", "Row", "bytes"]}}}
    whole = avro([row | {"more": {"a": [None, b"x", row | {"more": {}}]}} for row in ROWS[:3]], types)
    rng = random.Random(0)
    for _ in range(20):
        content = bytearray(whole)
        content[rng.randrange(whole.index(SYNC), len(whole))] = rng.randrange(256)
        assert compact.run({"a": content}).returncode in (0, 1)


def test_pinots_avro_and_json_files_load_with_equal_values(compact, public_data):
    def spec(name, values):
        many = any(isinstance(value, list) for value in values)
        kinds = {type(item) for value in values for item in (value or [] if many else [value])}
        data_type = "DOUBLE" if float in kinds else "LONG" if int in kinds else "STRING"
        return column(name, data_type, singleValueField=not many)

    files = [*sorted(public_data.glob("pinot/*/*.avro")), public_data / "pinot/dailySales/dailySales.json"]
    assert len(files) > 1
    for file in files:
        with file.open("rb") as opened:
            rows = list(fastavro.reader(opened) if file.suffix == ".avro" else map(json.loads, opened))
        schema = {"schemaName": "events", "dimensionFieldSpecs": [spec(key, [r[key] for r in rows]) for key in rows[0]]}
        assert bag(compact.rows({}, file, schema=schema, segmentsConfig={})) == bag(rows), file

    folder = public_data / "pinot/airlineStats"
    schema = json.loads((folder / "airlineStats_schema.json").read_text()) | {"schemaName": "events"}
    files = sorted(folder.glob("*.avro"))
    loaded = compact.rows({}, *files, schema=schema, segmentsConfig={"timeColumnName": "DaysSinceEpoch"})
    rows = [row for file in files for row in fastavro.reader(io.BytesIO(file.read_bytes()))]
    assert Counter((row["Carrier"], row["Distance"]) for row in loaded) == Counter(
        (row["Carrier"], row["Distance"]) for row in rows
    )


def test_folders_supply_columns_in_every_format(compact):
    row = {"page": "a", "revenue": 0.5}
    files = {
        f"ts={TS}/country=S%2FE%3d 100%/clicks=07/a.json": lines([row]),
        f"ts={TS}/Country=BR/other/clicks=1/a.csv": b"page,revenue\na,0.5\n",
        f"ts={TS}/country=__HIVE_DEFAULT_PARTITION__/clicks=2/a.avro": avro(
            [row], {"page": "string", "revenue": "float"}
        ),
        f"ts={TS}/country=/clicks=3/page=b.parquet": file_bytes(pa.Table.from_pylist([row])),
    }
    expected = [("S/E= 100%", 7), ("BR", 1), (None, 2), (None, 3)]
    assert bag(compact.rows(files)) == bag(event(TS, "a", clicks, country=country) for country, clicks in expected)
    assert compact.warnings == ""


def test_a_files_own_value_wins_over_its_folders_with_a_warning(compact):
    rows = [event(TS, country=country) for country in ("SE", None, "BR")]
    content = file_bytes(to_arrow(SCHEMA, rows))
    loaded = compact.rows({"run=7/country=SE/clicks=01/a": content})
    assert [row["country"] for row in loaded] == ["SE", "SE", "BR"]
    ignored, kept = compact.warnings.splitlines()
    assert "ignored the folders' column 'run'" in ignored
    assert "values of 'country', such as 'BR', though its folder says 'SE'" in kept

    assert "column 'clicks': 'many'" in compact.error({"clicks=many/a": lines([{"ts": TS}])})
    assert compact.rows({"clicks=many/a": content}) == rows
    assert "though its folder says 'many'" in compact.warnings
    assert "'country' appears twice" in compact.error({"country=SE/country=BR/a": content})
    assert compact.rows({"clicks=many/country=SE/a": content}, "--reader-options", '{"folderColumns": false}') == rows


def test_load_and_upload_take_every_format(standalone, tmp_path):
    cli = Cli(standalone.url)
    standalone.api.post("/schemas", SCHEMA)
    standalone.api.post("/tables", make_config("events"))
    rows = [row | {"country": None} for row in ROWS]
    files = {"country=SE/a.json.gz": gzip.compress(lines(rows)), "country=B%2FR/a.avro": avro(rows, codec="deflate")}
    for name, content in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        (tmp_path / "in" / name).write_bytes(content)
    for words in (["load", "events", tmp_path / "in"], ["export", "events", "--output", tmp_path / "a.jsonl"]):
        result = cli.run(*words)
        assert result.returncode == 0, result.stderr
    expected = [row | {"country": country} for row in ROWS for country in ("SE", "B/R")]
    assert bag(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())) == bag(expected)

    assert json.loads(cli.run("load", "events", tmp_path / "a.jsonl", "--json").stdout)["rows"] == len(expected)
