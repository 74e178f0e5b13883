"""`tamp init`: what it writes loads the very files that it read, and changes none of their values."""

import datetime
import gzip
import io
import json
import shlex
import uuid
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from api import wait_until
from servers import Cli, run_tamp

UTC = datetime.UTC


def save(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pa.Table):
            pq.write_table(content, path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)


class Inferred:
    """Runs init in `folder`, and then the compact command that it advises."""

    def __init__(self, folder, *words):
        result = run_tamp("init", "--output", "config", "--json", *words, cwd=folder)
        assert result.returncode == 0, result.stderr
        self.report = json.loads(result.stdout)
        self.said = "\n".join(self.report["assumptions"] + self.report["warnings"])
        self.schema = json.loads((folder / "config/schema.json").read_text())
        self.config = json.loads((folder / "config/table.json").read_text())
        self.time = self.config["segmentsConfig"].get("timeColumnName")
        self.fields = {
            field["name"]: field for key in self.schema if key.endswith("Specs") for field in self.schema[key]
        }
        result = run_tamp(*shlex.split(self.report["next"]["compact"])[1:], "--threads", 1, cwd=folder)
        assert result.returncode == 0, result.stderr
        self.rows = [
            row for file in sorted((folder / "compacted").iterdir()) for row in pq.read_table(file).to_pylist()
        ]
        assert len(self.rows) == self.report["rows"]

    def type(self, name):
        field = self.fields[name]
        return field["dataType"] + ("" if field.get("singleValueField", True) else "[]")

    def values(self, name):
        return [row[name] for row in self.rows]


def infer(folder, files, *words):
    save(folder, files)
    return Inferred(folder, *words, *files)


def refusal(folder, files, *words):
    save(folder, files)
    result = run_tamp("init", "--output", "config", *words, *files, cwd=folder)
    assert result.returncode == 1, result.stdout + result.stderr
    assert not (folder / "config").exists()
    return result.stderr


def csv_of(columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(",".join('"' + cell.replace('"', '""') + '"' if cell else "" for cell in row) + "\n" for row in rows)


def test_a_first_table_takes_only_the_commands_that_init_prints(tmp_path, standalone):
    header = "When,User ID,Tags,Unit price\n"
    files = {
        "my logs/clicks-01.csv": header + "2001-03-04 10:00:00,007,a;b,1.5\n" * 2,
        "my logs/clicks-02.csv": header + "2001-03-04 11:00:00,8,c,\n",
    }
    save(tmp_path, files)
    cli = Cli(standalone.url)
    printed = cli.text("init", "--output", "config", *files, cwd=tmp_path)
    assert "'When' is the table's time" in printed
    assert "leading zero" in printed
    create, load, _ = (shlex.split(line)[1:] for line in printed.splitlines() if line.startswith("  tamp "))
    for command in (create, load):
        result = cli.run(*command, cwd=tmp_path)
        assert (result.returncode, "known key" in result.stderr) == (0, False), result.stderr
    cli.text("task", "run", "MergeRollupTask", "--table", "clicks")
    wait_until(lambda: len(cli.json("table", "segments", "clicks")) == 1, "this task or a scheduled one has merged")
    standalone.api.run_retention()

    [segment] = cli.json("table", "segments", "clicks")
    ten = datetime.datetime(2001, 3, 4, 10, tzinfo=UTC)
    assert pq.read_table(segment["uri"]).to_pylist() == [
        *[{"When": ten, "User_ID": "007", "Tags": ["a", "b"], "Unit_price": 1.5}] * 2,
        {"When": ten.replace(hour=11), "User_ID": "8", "Tags": ["c"], "Unit_price": None},
    ]


SAME = object()
CELLS = {
    "count": (["1", "-2"], "LONG", [1, -2]),
    "ratio": (["1", "0.30000000000000004"], "DOUBLE", [1, 0.1 + 0.2]),
    "tiny": (["1e-05", "-Infinity"], "DOUBLE", [1e-5, float("-inf")]),
    "exact": (["0.12345678901234567891", "7"], "BIG_DECIMAL", [Decimal("0.12345678901234567891"), 7]),
    "past_double": (["9007199254740993", "0.5"], "BIG_DECIMAL", [9007199254740993, Decimal("0.5")]),
    "past_decimal": (["0." + "123456789" * 5, "1"], "STRING", SAME),
    "past_long": (["12345678901234567890123", "1"], "STRING", SAME),
    "zeros": (["10115", "01234"], "STRING", SAME),
    "caller": (["+4670123456", "+15551234"], "STRING", SAME),
    "part": (["12e3", "1E5"], "STRING", SAME),
    "app_version": (["1.10", "1.1"], "STRING", SAME),
    "gaps": (["3", "n/a"], "STRING", SAME),
    "paid": (["Yes", "no"], "BOOLEAN", [True, False]),
    "country": (["NO", "NO"], "STRING", SAME),
    "padded": ([" 1", "2"], "STRING", SAME),
    "sizes": (["1;2", "3"], "LONG[]", [[1, 2], [3]]),
    "codes": (["01;2", ""], "STRING[]", [["01", "2"], None]),
    "arrays": (['["a;b", null]', "[]"], "STRING[]", [["a;b", None], []]),
    "quoted": (['["1.10"]', '["2"]'], "STRING[]", [["1.10"], ["2"]]),
    "prose": (["Wait; then go", "a;b"], "STRING", SAME),
    "holes": (["a;;b", "c"], "STRING", SAME),
    "payload": (['{"a": "x;y"}', '[{"b": 1.10}]'], "JSON", SAME),
    "nanos": (["2026-03-04T10:00:00.123456789Z", "2026-03-04T10:00:00Z"], "STRING", SAME),
    "unclear": (["03/04/2026", "05/06/2026"], "STRING", SAME),
    "spelled": (["4 Mar 2026", ""], "STRING", ["2026-03-04", None]),
    "nothing": (["", ""], "STRING", [None, None]),
}


def test_each_csv_column_gets_a_type_that_keeps_its_values(tmp_path):
    table = infer(tmp_path, {"in.csv": csv_of({name: cells for name, (cells, _, _) in CELLS.items()})})
    assert {name: (table.type(name), table.values(name)) for name in CELLS} == {
        name: (data_type, cells if values is SAME else values) for name, (cells, data_type, values) in CELLS.items()
    }
    for advice in (
        "dateOrder",
        "nullStringValue",
        "'01234' has a leading zero",
        "'spelled' cannot be the table's time",
    ):
        assert advice in table.said


def test_the_last_row_of_a_long_file_counts(tmp_path):
    table = infer(tmp_path, {"in.csv": "a,b\n" + "123456,123456\n" * 100_000 + "012,0.5\n"})
    assert (table.type("a"), table.type("b"), table.rows[-1]) == ("STRING", "DOUBLE", {"a": "012", "b": 0.5})


def test_numbers_are_metrics_unless_their_names_say_otherwise(tmp_path):
    table = infer(tmp_path, {"in.csv": "userId,year,lat,clicks,paid_amount\n1,2026,59.3,4,5\n"})
    assert [field["name"] for field in table.schema["metricFieldSpecs"]] == ["clicks", "paid_amount"]


SAVED = {
    "semicolons": "City;Amount;Day\r\nZürich;1.234,5;31.01.2026\r\nRome;2;01.02.2026\r\n".encode("cp1252"),
    "utf-16": "City\tAmount\tDay\r\nZürich\t1234.5\t1/31/2026\r\nRome\t2\t2/1/2026\r\n".encode("utf-16"),
    "title": "Sales, by city\n\nCity;Amount;Day\nZürich;1234,5;2026-01-31\n;;\nRome;2,0;2026-02-01\n",
    "padded title": '\ufeffSales,,\n,,\n City ,Amount\u00a0,Day\nZürich,"1,234.5",31/01/2026\nRome,2,01/02/2026\n',
    "sep line": "sep=|\nCity|Amount|Day|\nZürich|1234.5|Jan 31, 2026|\nRome|2|Sunday, February 1st, 2026|\n",
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them_give_the_same_table(tmp_path, how):
    table = infer(tmp_path, {"in.csv": SAVED[how]})
    assert table.time == "Day"
    assert table.rows == [
        {"City": "Zürich", "Amount": 1234.5, "Day": "2026-01-31"},
        {"City": "Rome", "Amount": 2, "Day": "2026-02-01"},
    ]


def test_lists_do_not_pass_for_columns_and_a_blank_name_is_kept(tmp_path):
    table = infer(tmp_path, {"in.csv": ",tags\n0,a;b;c\n1,d;e;f\n"})
    assert table.rows == [{"column_1": 0, "tags": ["a", "b", "c"]}, {"column_1": 1, "tags": ["d", "e", "f"]}]


def test_options_settle_what_is_ambiguous_and_are_passed_on(tmp_path):
    options = json.dumps({"header": "day;n", "dateOrder": "MDY", "decimalSeparator": ",", "nullStringValue": "it's NA"})
    table = infer(tmp_path, {"in.csv": "03/04/26;1.234\n03/04/2026;it's NA\n"}, "--reader-options", options)
    assert table.rows == [{"day": "2026-03-04", "n": 1234}, {"day": "2026-03-04", "n": None}]


def test_each_file_has_its_own_conventions(tmp_path):
    table = infer(tmp_path, {"a.csv": "n;day\n1.234,5;13/01/2026\n", "b.csv": 'n,day\n"1,234.5",01/13/2026\n'})
    assert table.rows == [{"n": 1234.5, "day": "2026-01-13"}] * 2


def test_a_convention_that_only_a_text_column_shows_is_not_relied_on(tmp_path):
    table = infer(tmp_path, {"a.csv": "a;b\n1,5;1,234\n", "b.csv": "a;b\nnone;7\n"})
    assert table.values("b") == ["1,234", "7"]
    assert "decimalSeparator" in table.said


@pytest.mark.parametrize(
    ("name", "value", "time_format"),
    [
        ("ts", 1772618400, "1:SECONDS:EPOCH"),
        ("createdAt", 1772618400_000, "1:MILLISECONDS:EPOCH"),
        ("event_time", 1772618400_000_000, "1:MICROSECONDS:EPOCH"),
        ("timestamp", 1772618400_000_000_001, "1:NANOSECONDS:EPOCH"),
        ("DaysSinceEpoch", 20516, "1:DAYS:EPOCH"),
        ("date", 20260304, "1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd"),
        ("response_time", 20516, None),
        ("bytes", 1772618400, None),
    ],
)
def test_a_number_is_a_time_by_its_name_and_its_size(tmp_path, name, value, time_format):
    table = infer(tmp_path, {"in.csv": f"page,{name}\nhome,{value}\n"})
    assert (table.fields[name].get("format"), table.time) == (time_format, time_format and name)
    assert table.values(name) == [value]


TIMES = {"in.csv": "born,updated,seen,shipped,n\n1950-01-01,2026-03-05,2026-03-04,,1772618400\n"}


def test_the_time_is_one_that_every_row_has_within_range(tmp_path):
    table = infer(tmp_path, TIMES)
    assert table.time == "seen"
    assert "'born' cannot be the table's time: it has times outside 1971 to 2071" in table.said


def test_the_user_may_name_the_table_and_its_time(tmp_path):
    assert "1971" in refusal(tmp_path, TIMES, "--time-column", "born")
    assert "no column 'when'" in refusal(tmp_path, TIMES, "--time-column", "when")
    assert "'a b'" in refusal(tmp_path, TIMES, "--name", "a b")
    table = infer(tmp_path, TIMES, "--time-column", "N", "--name", "orders")
    assert (table.config["tableName"], table.time, table.fields["n"]["format"]) == ("orders", "n", "1:SECONDS:EPOCH")


def test_files_that_differ_share_one_schema(tmp_path):
    first = pa.table(
        {"user_id": pa.array([1], pa.int32()), "n": [2**53 + 1], "tags": [["a"]], "x": [None], "ts": [1772618400]}
    )
    table = infer(tmp_path, {"a.parquet": first, "b.csv": "X,User ID,N,tags,extra\ntrue,3000000000,0.5,b;c,e\n"})
    assert table.rows == [
        {"user_id": 1, "n": 2**53 + 1, "tags": ["a"], "x": None, "ts": 1772618400, "extra": None},
        {"user_id": 3000000000, "n": Decimal("0.5"), "tags": ["b", "c"], "x": True, "ts": None, "extra": "e"},
    ]
    assert table.time is None
    assert "'extra' is in 1 of 2 files, such as 'b.csv'" in table.said


NOON = datetime.datetime(2026, 3, 4, 12, tzinfo=UTC)
NANOS = int(NOON.timestamp()) * 10**9 + 1
TYPED = {
    "small": (pa.array([-128], pa.int8()), "INT", -128),
    "unsigned": (pa.array([2**32 - 1], pa.uint32()), "LONG", 2**32 - 1),
    "huge": (pa.array([2**64 - 1], pa.uint64()), "BIG_DECIMAL", 2**64 - 1),
    "half": (pa.array([1.5], pa.float32()).cast(pa.float16()), "FLOAT", 1.5),
    "money": (pa.array([Decimal("1.25")], pa.decimal128(38, 20)), "BIG_DECIMAL", Decimal("1.25")),
    "wide": (pa.array([Decimal("1.25")], pa.decimal256(60, 30)), "BIG_DECIMAL", Decimal("1.25")),
    "wider": (pa.array([Decimal("9" * 50)], pa.decimal256(60, 0)), "STRING", "9" * 50),
    **{
        unit: (pa.array([NOON], pa.timestamp(unit, "Asia/Tokyo")), "TIMESTAMP", NOON)
        for unit in ("s", "ms", "us", "ns")
    },
    "finest": (pa.array([NANOS], pa.timestamp("ns")), "LONG", NANOS),
    "day": (pa.array([NOON.date()]), "STRING", "2026-03-04"),
    "days": (pa.array([[NOON.date()]]), "STRING[]", ["2026-03-04"]),
    "clock": (pa.array([datetime.time(1, 2, 3, 4)]), "STRING", "01:02:03.000004"),
    "span": (pa.array([90], pa.duration("s")), "LONG", 90),
    "digits": (pa.array(["12"]).dictionary_encode(), "STRING", "12"),
    "written": (pa.array(["2026-03-04T12:00:00+02:00"], pa.large_string()), "STRING", "2026-03-04T12:00:00+02:00"),
    "blob": (pa.array([b"\x00\xff"]), "BYTES", b"\x00\xff"),
    "fixed": (pa.array([b"ab"], pa.binary(2)), "BYTES", b"ab"),
    "guid": (pa.array([uuid.UUID(int=7).bytes], pa.uuid()), "UUID", str(uuid.UUID(int=7))),
    "vector": (pa.array([[1.5, 2]], pa.list_(pa.float32(), 2)), "FLOAT[]", [1.5, 2]),
    "prices": (pa.array([[Decimal("1.5"), None]], pa.large_list(pa.decimal128(4, 2))), "BIG_DECIMAL[]", [1.5, None]),
    "records": (pa.array([[{"a": 1}]]), "JSON", '[{"a":1}]'),
}


def test_each_parquet_type_gets_one_that_keeps_its_values(tmp_path):
    table = infer(tmp_path, {"in.parquet": pa.table({name: array for name, (array, _, _) in TYPED.items()})})
    assert {name: (table.type(name), *table.values(name)) for name in TYPED} == {
        name: (data_type, value) for name, (_, data_type, value) in TYPED.items()
    }


def test_int96_keeps_its_nanoseconds_or_its_far_years(tmp_path):
    far = datetime.datetime(9999, 12, 31, tzinfo=UTC)
    for name, array in (("fine", pa.array([NANOS], pa.timestamp("ns"))), ("far", pa.array([far]))):
        pq.write_table(pa.table({name: array}), tmp_path / f"{name}.parquet", use_deprecated_int96_timestamps=True)
    assert Inferred(tmp_path, "fine.parquet", "far.parquet").rows == [
        {"fine": NANOS, "far": None},
        {"fine": None, "far": far},
    ]


def test_json_keeps_its_own_types_and_every_key(tmp_path):
    first = """{"at": "2026-03-04T12:00:00Z", "digits": "12", "big": 123456789012345678901, "real": 1, "mixed": 1,
                "tags": ["a"], "nested": {"x": 1.10}, "odd": [{"y": 1}], "ok": true}"""
    last = '{"At": "2026-03-04T14:00:00+02:00", "real": 0.5, "mixed": "x", "tags": "b", "odd": [1], "late key": 7}'
    table = infer(tmp_path, {"in.json.gz": gzip.compress(f"[{first}, {last}]".encode())})
    assert table.time == "at"
    assert {name: (table.type(name), *table.values(name)) for name in table.fields} == {
        "at": ("TIMESTAMP", NOON, NOON),
        "digits": ("STRING", "12", None),
        "big": ("BIG_DECIMAL", 123456789012345678901, None),
        "real": ("DOUBLE", 1, 0.5),
        "mixed": ("STRING", "1", "x"),
        "tags": ("STRING[]", ["a"], ["b"]),
        "nested": ("JSON", '{"x": 1.10}', None),
        "odd": ("JSON", '[{"y": 1}]', "[1]"),
        "ok": ("BOOLEAN", True, None),
        "late_key": ("LONG", None, 7),
    }


AVRO = {
    "count": (["null", "int"], 3, "INT", 3),
    "ratio": ("float", 1.5, "FLOAT", 1.5),
    "digits": ("string", "12", "STRING", "12"),
    "blob": ("bytes", b"\xff", "BYTES", b"\xff"),
    "sizes": ({"type": "array", "items": "long"}, [2**62], "LONG[]", [2**62]),
    "labels": ({"type": "map", "values": "int"}, {"a": 1}, "JSON", '{"a":1}'),
    "price": (
        {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        Decimal("1.25"),
        "BIG_DECIMAL",
        1.25,
    ),
    "day": ({"type": "int", "logicalType": "date"}, NOON.date(), "STRING", "2026-03-04"),
    "ts": ({"type": "long", "logicalType": "timestamp-micros"}, NOON, "TIMESTAMP", NOON),
    "finest": ({"type": "long", "logicalType": "timestamp-nanos"}, NANOS, "LONG", NANOS),
}


def test_avro_goes_by_its_schema(tmp_path):
    out = io.BytesIO()
    fields = [{"name": name, "type": case[0]} for name, case in AVRO.items()]
    fastavro.writer(
        out, {"type": "record", "name": "Row", "fields": fields}, [{name: case[1] for name, case in AVRO.items()}]
    )
    table = infer(tmp_path, {"in.avro": out.getvalue()})
    assert table.time == "ts"
    assert {name: (table.type(name), *table.values(name)) for name in AVRO} == {
        name: case[2:] for name, case in AVRO.items()
    }


def test_folders_supply_columns(tmp_path):
    files = {
        "lake/day=2026-03-04/shop=07/shard=1/part-0.parquet": pa.table({"n": [1]}),
        "lake/day=2026-03-05/shop=12/shard=__HIVE_DEFAULT_PARTITION__/part-0.csv.gz": gzip.compress(b"n\n2\n"),
    }
    save(tmp_path, files)
    table = Inferred(tmp_path, "lake")
    assert (table.config["tableName"], table.time) == ("lake", "day")
    assert [field["name"] for field in table.schema["metricFieldSpecs"]] == ["n"]
    assert table.rows == [
        {"day": "2026-03-04", "shop": "07", "shard": 1, "n": 1},
        {"day": "2026-03-05", "shop": "12", "shard": None, "n": 2},
    ]


@pytest.mark.parametrize(
    ("files", "causes"),
    [
        ({"in.csv": "1,Zook\n2,Suess\n"}, ["in.csv", "recordReader.prop.header", "2 columns"]),
        ({"in.csv": "a,b,A\n1,2,3\n"}, ["columns 1 and 3", "skipHeader"]),
        ({"in.csv": "a,b\nx,y\nx,y\nx,y,z\n"}, ["in.csv", "line 4", "3 fields"]),
        ({"in.jsonl": '{"a": 1}\n{"a": \n'}, ["in.jsonl", "line 2"]),
        ({"in.csv": ""}, ["in.csv", "empty"]),
        ({"in.bin": b"\x00\x01\x02" * 50}, ["in.bin", "binary"]),
        ({"a.parquet": pa.table({"v": [b"\xff"]}), "b.csv": "v\nab\n"}, ["'v'", "binary"]),
    ],
)
def test_what_cannot_be_inferred_is_refused_with_its_cause(tmp_path, files, causes):
    message = refusal(tmp_path, files)
    assert [cause for cause in causes if cause not in message] == [], message


def test_nothing_is_overwritten_unasked(tmp_path):
    save(tmp_path, {"data/in.csv": "a\n1\n", "config/table.json": "mine"})
    cli = Cli("unused")
    cli.fails("init", "--output", tmp_path / "config", tmp_path / "data", naming=["table.json", "--force"])
    cli.fails("init", "--output", tmp_path / "data/config", tmp_path / "data", naming=["for data"])
    assert {str(path.relative_to(tmp_path)): path.read_text() for path in tmp_path.rglob("*.*")} == {
        "data/in.csv": "a\n1\n",
        "config/table.json": "mine",
    }
    assert Inferred(tmp_path, "--force", "data/").config["tableName"] == "data"
    assert sorted(path.name for path in (tmp_path / "config").iterdir()) == ["schema.json", "table.json"]


def test_files_may_be_on_s3(tmp_path, minio):
    prefix = f"s3://{minio.new_bucket()}/orders"
    for day in (4, 5):
        minio.put(f"{prefix}/day=2026-03-0{day}/a.csv", b"n\n1\n")
    report = Cli("unused", minio.env).json("init", "--output", tmp_path, prefix)
    assert (report["table"], report["rows"]) == ("orders", 2)
    assert json.loads((tmp_path / "table.json").read_text())["segmentsConfig"] == {"timeColumnName": "day"}


def test_a_pipe_is_refused(tmp_path):
    result = run_tamp("init", "--output", tmp_path, "-", stdin=None, input="a\n1\n")
    assert (result.returncode, "only once" in result.stderr) == (1, True)
