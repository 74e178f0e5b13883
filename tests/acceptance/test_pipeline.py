"""Transforms, filters and nested values, in files and in streams."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kafka import Message, stream_parts
from servers import run_tamp
from tables import DAY, Table, column, daily_rollup, days_ago, event, file_bytes, make_config, make_schema, time_column
from test_stream_ingest import StreamTable

START = days_ago(3)
NOON = 1_710_073_845_678  # Sunday 2024-03-10T12:30:45.678Z, hours after New York's clocks went forward.
BIG = 2**53 + 1


def ms(*parts):
    return int(datetime(*parts, tzinfo=UTC).timestamp() * 1000)


def transforms(**functions):
    return {"transformConfigs": [{"columnName": name, "transformFunction": text} for name, text in functions.items()]}


def leaving_out(condition):
    return {"filterConfig": {"filterFunction": condition}}


def unnesting(*fields, **settings):
    return {"complexTypeConfig": {"fieldsToUnnest": list(fields), **settings}}


def many(name, data_type):
    return column(name, data_type, singleValueField=False)


def run_compact(folder, columns, ingestion, rows, file_format="parquet", schema=None, **config):
    """`rows` are dicts, or the text of a CSV file."""
    folder = folder / f"run{len(list(folder.iterdir()))}"
    folder.mkdir()
    schema = {"schemaName": "t", "dimensionFieldSpecs": columns, **(schema or {})}
    table = {"tableName": "t", "tableType": "OFFLINE", "segmentsConfig": {}, "ingestionConfig": ingestion, **config}
    (folder / "schema.json").write_text(json.dumps(schema))
    (folder / "table.json").write_text(json.dumps(table))
    name = "in.csv" if isinstance(rows, str) else f"in.{file_format}"
    content = rows.encode() if isinstance(rows, str) else file_bytes(pa.Table.from_pylist(rows), file_format)
    (folder / name).write_bytes(content)
    words = ("--schema", "schema.json", "--table", "table.json", "--output", "out", "--json", name)
    return run_tamp("compact", *words, cwd=folder)


def compact(*args, **options):
    """The rows that come out, and the finished process with its `report`."""
    result = run_compact(*args, **options)
    assert result.returncode == 0, result.stderr
    result.report = json.loads(result.stdout)
    return [row for entry in result.report["outputs"] for row in pq.read_table(entry["path"]).to_pylist()], result


def refusal(*args, **options):
    result = run_compact(*args, **options)
    assert result.returncode not in (0, -6, -11), result.stderr
    return result.stderr


DOCUMENT = json.dumps({"u": {"id": BIG, "n": "Å b"}, "xs": [{"v": 1}, {"v": 2.5}, {}], "a.b": True, "no": None})
SOURCES = {"t": NOON, "n": 7, "r": 2.5, "big": BIG, "s": " Søk,a,,b ", "d": "10/03/2024 08:30", "j": DOCUMENT}
# An expression over SOURCES, its column's type, and its value. A list stands for a multi-value column.
VALUES = [
    ("1 + 2 * n - -3", "INT", 18),
    ("(1 + 2) * n % 4", "INT", 1),
    ("n / 2", "DOUBLE", 3.5),
    ("-n / 2", "LONG", -3),
    ("n * r", "STRING", "17.5"),
    ("big + 2", "LONG", BIG + 2),
    ("abs(-n) + floor(r) + ceil(r)", "INT", 12),
    ("round(t, 1000)", "LONG", NOON - 678),
    ("n + absent", "INT", None),
    ("n > 10 OR r <= 2.5 AND NOT n <> 7", "BOOLEAN", True),
    ("big = 9007199254740992", "BOOLEAN", False),
    ("big > 9007199254740992.5", "BOOLEAN", True),
    ("t > n", "BOOLEAN", True),
    ("n IN (1, 7) AND r NOT IN (1, 2.4) AND trim(d) IN ('x', '10/03/2024 08:30')", "BOOLEAN", True),
    ("n NOT IN (1, NULL)", "BOOLEAN", None),
    ("absent = 1 OR n BETWEEN 7 AND 8", "BOOLEAN", True),
    ("absent IS NULL AND n IS NOT NULL", "BOOLEAN", True),
    ("CASE WHEN n > 7 THEN 'more' WHEN n = 7 THEN 'it''s 7' ELSE 'less' END", "STRING", "it's 7"),
    ("CASE n WHEN 1 THEN 2 END", "INT", None),
    ("CASE WHEN n = 0 THEN s + 1 ELSE r END", "DOUBLE", 2.5),
    ("n = 0 AND s > 1", "BOOLEAN", False),
    ('coalesce(absent, "n", 0)', "INT", 7),
    ("CAST(r AS INT)", "STRING", "2"),
    ("CAST(t AS STRING) > CAST(n AS STRING)", "BOOLEAN", False),
    ("CAST(t AS TIMESTAMP) > '2024-03-10T12:30:45Z'", "BOOLEAN", True),
    ("toEpochSeconds(t)", "LONG", NOON // 1000),
    ("to_epoch_minutes_rounded(t, 15)", "LONG", ms(2024, 3, 10, 12, 30) // 60_000),
    ("TOEPOCHHOURSBUCKET(t, 6)", "LONG", NOON // (DAY // 4)),
    ("toEpochDays('2024-03-10T12:00:00Z')", "INT", NOON // DAY),
    ("fromEpochDays(n)", "LONG", 7 * DAY),
    ("fromEpochMinutesBucket(n, 10)", "LONG", 70 * 60_000),
    ("fromEpochSeconds(toEpochSeconds(t))", "TIMESTAMP", datetime(2024, 3, 10, 12, 30, 45, tzinfo=UTC)),
    ("fromDateTime(d, 'dd/MM/yyyy HH:mm')", "LONG", ms(2024, 3, 10, 8, 30)),
    ("fromDateTime(d, 'dd/MM/yyyy HH:mm', 'America/New_York')", "LONG", ms(2024, 3, 10, 12, 30)),
    ("fromDateTime(s, 'yyyy', 'UTC', -1)", "LONG", -1),
    ("toDateTime(t, 'yyyy-MM-dd''T''HH:mm', 'Asia/Kolkata')", "STRING", "2024-03-10T18:00"),
    ("dateTrunc('week', t)", "LONG", ms(2024, 3, 4)),
    ("dateTrunc('QUARTER', t / 1000, 'SECONDS')", "LONG", ms(2024, 1, 1) // 1000),
    ("dateTrunc('day', t, 'MILLISECONDS', 'America/New_York', 'HOURS')", "LONG", ms(2024, 3, 10, 5) // 3_600_000),
    ("dateTrunc('hour', t, 'MILLISECONDS', 'Asia/Kathmandu')", "LONG", ms(2024, 3, 10, 12, 15)),
    ("year(t) * 10000 + month(t) * 100 + day(t)", "INT", 20240310),
    ("hour(t, 'Asia/Tokyo') * 10000 + minute(t) * 100 + second(t)", "INT", 213045),
    ("quarter(t) * 1000 + dayOfYear(t) * 10 + dayOfWeek(t)", "INT", 1707),
    ("jsonPathLong(j, '$.u.id')", "LONG", BIG),
    ("jsonPathString(j, '$.u.n')", "STRING", "Å b"),
    ("jsonPathString(j, '$.no', 'none')", "STRING", "none"),
    ("jsonPathLong(j, '$.u.n', 0) + jsonPathLong(s, '$.a', 1)", "LONG", 1),
    ("jsonPathDouble(j, '$.xs[-2].v')", "DOUBLE", 2.5),
    ("jsonPath(j, '$[''a.b'']')", "BOOLEAN", True),
    ("jsonPath(j, '$.xs[3]')", "STRING", None),
    ("jsonPathArray(j, '$.xs[*].v')", "DOUBLE", [1.0, 2.5]),
    ("jsonPathArrayDefaultEmpty(j, '$.ys')", "INT", []),
    ("jsonPathExists(j, '$.u') AND NOT jsonPathExists(j, '$.v')", "BOOLEAN", True),
    ("jsonFormat(jsonPath(j, '$.u'))", "JSON", f'{{"id":{BIG},"n":"\\u00c5 b"}}'),
    ("jsonFormat('a')", "STRING", '"a"'),
    ("upper(trim(s))", "STRING", "SØK,A,,B"),
    ("concat(lower(ltrim(s)), reverse(rtrim(s)), '|')", "STRING", "søk,a,,b |b,,a,køS "),
    ("concat(n, r)", "STRING", "72.5"),
    ("length(s) * 10 + strpos(s, 'k')", "INT", 103),
    ("concat(substr(s, 1, 3), substr(s, 8))", "STRING", "Søb "),
    ("replace(s, ',', '--')", "STRING", " Søk--a----b "),
    ("startsWith(s, ' S') AND endsWith(s, 'b ') AND NOT contains(s, 'x')", "BOOLEAN", True),
    ("s LIKE '_S%b_' AND s NOT LIKE 'S%' AND regexp_like(d, '^[0-9]+/03')", "BOOLEAN", True),
    ("rpad(lpad(n, 4, 'øx'), 5, '.')", "STRING", "øxø7."),
    ("split(trim(s), ',')", "STRING", ["Søk", "a", "b"]),
    ("splitPart(d, '/', 1)", "INT", 3),
]


@pytest.mark.parametrize("file_format", ["parquet", "csv"])
def test_expressions_mean_the_same_in_every_format(tmp_path, file_format):
    columns = [(many if isinstance(v, list) else column)(f"c{i}", kind) for i, (_, kind, v) in enumerate(VALUES)]
    functions = transforms(**{f"c{i}": text for i, (text, _, _) in enumerate(VALUES)})
    rows, result = compact(tmp_path, columns, functions, [SOURCES] * 3, file_format)
    for row in rows:
        assert {text: row[f"c{i}"] for i, (text, _, _) in enumerate(VALUES)} == {text: v for text, _, v in VALUES}
    assert len(rows) == 3
    assert result.stderr.count("lacks are missing values: 'absent'\n") == 1


def test_a_number_keeps_its_digits_whatever_its_neighbours_are(tmp_path):
    columns = [column("id", "INT"), column("next", "STRING"), column("more", "BOOLEAN")]
    text = f"id,x\n1,{BIG}\n2,0.5\n3,\n4,9\n"
    rows, _ = compact(tmp_path, columns, transforms(next="x + 2", more="x + 2 > '10'"), text)
    assert [(row["next"], row["more"]) for row in rows] == [
        (str(BIG + 2), True),
        ("2.5", False),
        (None, None),
        ("11", True),
    ]


def test_transforms_chain_and_fill_only_what_is_missing(tmp_path):
    columns = [column("c", "INT"), column("userId", "INT"), column("old", "INT", transformFunction="c + user_id")]
    rows, _ = compact(tmp_path, columns, transforms(c="b * 2", b="a + 1"), "a,c,user_id\n1,,10\nunused,5,20\n,,30\n")
    assert [tuple(row.values()) for row in rows] == [(4, 10, 14), (5, 20, 25), (None, 30, None)]


@pytest.mark.parametrize(("file_format", "place"), [("csv", "line 5"), ("parquet", "row 4")])
def test_a_bad_row_is_named_by_its_place_in_the_file(tmp_path, file_format, place):
    source = [{"kind": kind, "x": x} for kind, x in [("skip", "?"), ("a", "1"), ("skip", "2"), ("b", "?"), (None, "3")]]
    ingestion = transforms(y="x * 2") | leaving_out("kind = 'skip'")
    cause = f"{place}: column 'y': '?' is not a number"
    assert cause in refusal(tmp_path, [column("y", "INT")], ingestion, source, file_format)

    rows, result = compact(tmp_path, [column("y", "INT")], ingestion | {"continueOnError": True}, source, file_format)
    assert rows == [{"y": 2}, {"y": 6}]
    assert result.report["droppedRows"] == 3
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ("x * 9223372036854775807", "the result for 2 and 9223372036854775807 does not fit a LONG"),
        ("5 % (x - 2)", "5 is divided by zero"),
        ("1 / (x - 2)", "inf does not fit a LONG"),
        ("fromDateTime(concat('2024-02-', x + 28), 'yyyy-MM-dd')", "'2024-02-30' is not a time in the pattern"),
        ("length(lpad('', (x - 1) * 9000000000, 'x'))", "the row is too large"),
    ],
)
def test_a_value_that_cannot_be_computed_fails_its_own_row(tmp_path, function, cause):
    message = refusal(tmp_path, [column("y", "LONG")], transforms(y=function), "x\n1\n2\n1\n")
    assert "line 3: " in message
    assert cause in message


ORDERS = [
    {
        "id": 1,
        "user": {"name": "ann", "home": {"zip": 11}, "tags": ["a", "b"]},
        "items": [{"sku": "x", "parts": [1, 2]}, {"sku": "y", "parts": []}],
    },
    {"id": 2, "user": None, "items": []},
    {
        "id": 3,
        "user": {"name": "bo", "home": None, "tags": []},
        "items": [{"sku": "gift", "parts": [3]}, {"sku": "z", "parts": [4]}],
    },
]
ORDER_COLUMNS = [
    column("id", "INT"),
    column("name", "STRING"),
    column("home.zip", "INT"),
    many("tags", "STRING"),
    column("sku", "STRING"),
    column("items.parts", "INT"),
]
ORDER_PIPELINE = (
    unnesting("items.parts", "items", prefixesToRename={"user.": ""})
    | transforms(sku="upper(items.sku)")
    | leaving_out("sku = 'GIFT'")
)
ORDER_ROWS = [
    (1, "ann", 11, ["a", "b"], "X", 1),
    (1, "ann", 11, ["a", "b"], "X", 2),
    (1, "ann", 11, ["a", "b"], "Y", None),
    (2, None, None, None, None, None),
    (3, "bo", None, [], "Z", 4),
]


def test_nested_values_are_flattened_and_unnested(tmp_path):
    rows, result = compact(tmp_path, ORDER_COLUMNS, ORDER_PIPELINE, ORDERS)
    assert [tuple(row.values()) for row in rows] == ORDER_ROWS
    assert (result.report["before"]["rows"], result.report["droppedRows"]) == (6, 1)
    assert "lacks" not in result.stderr


def test_an_unnested_row_is_named_by_the_row_that_held_it(tmp_path):
    source = [{"xs": ["1", "2", "3"]}, {"xs": ["4", "five"]}]
    assert "row 2, column 'xs': 'five'" in refusal(tmp_path, [column("xs", "INT")], unnesting("xs"), source)
    text = 'id,xs\n1,"[1,2]"\n2,"[3,"\n'
    assert "line 3: column 'xs': the value is not valid JSON" in refusal(
        tmp_path, [column("xs", "INT")], unnesting("xs"), text
    )


def test_rows_that_grow_a_lot_are_taken_a_few_at_a_time(tmp_path):
    source = [{"id": number, "text": "x" * 5000, "xs": list(range(100))} for number in range(60)]
    columns = [column("id", "INT"), column("xs", "INT"), column("size", "INT")]
    rows, _ = compact(tmp_path, columns, unnesting("xs") | transforms(size="length(text)"), source)
    assert [tuple(row.values()) for row in rows] == [(number, x, 5000) for number in range(60) for x in range(100)]


@pytest.mark.parametrize("nested", [False, True])
def test_upserts_are_decided_after_the_pipeline(tmp_path, nested):
    source = [{"raw": raw, "ts": START + age, "ok": ok} for raw, age, ok in [("A", 0, 1), ("a", 1, 1), ("a", 2, 0)]]
    lifting = unnesting("rows", prefixesToRename={"rows.": ""})
    rows, _ = compact(
        tmp_path,
        [column("key", "STRING"), column("ok", "INT")],
        transforms(key="lower(raw)") | leaving_out("ok = 0") | (lifting if nested else {}),
        [{"rows": source}] if nested else source,
        schema={"primaryKeyColumns": ["key"], "dateTimeFieldSpecs": [time_column()]},
        segmentsConfig={"timeColumnName": "ts"},
        upsertConfig={"mode": "FULL"},
    )
    assert rows == [{"key": "a", "ok": 1, "ts": START + 1}]


def test_a_merge_does_not_run_the_pipeline_again(new_table, cluster, tmp_path):
    table = new_table(daily_rollup(), ingestionConfig=leaving_out("clicks > 5") | transforms(ts="fromEpochSeconds(at)"))
    for _ in range(2):
        reply = table.upload("a.csv", f"page,clicks,at\nhome,4,{START // 1000}\nhome,6,{START // 1000}\n".encode())
        assert reply.json()["rows"] == 1
    table.config["ingestionConfig"] |= transforms(country="'SE'")
    table.save_config().json()
    assert table.merge()
    assert table.rows("page", "country", "clicks", "ts") == [("home", None, 8, START)]
    exported = run_tamp("export", table.name, "--controller", cluster.url, "--output", tmp_path / "rows.parquet")
    assert exported.returncode == 0, exported.stderr
    assert pq.read_table(tmp_path / "rows.parquet").to_pylist() == pq.read_table(*table.files()).to_pylist()


def test_a_required_column_with_no_default_is_null_in_older_rows(new_table):
    table = new_table(daily_rollup(), schema={"enableColumnBasedNullHandling": True})
    table.load([event(START)])
    table.load([event(START)])
    table.schema["dimensionFieldSpecs"].append(column("plan", "STRING", notNull=True))
    table.api.put(f"/schemas/{table.raw_name}", table.schema)
    table.load([event(START, plan="free")])
    assert table.merge()
    assert table.rows("clicks", "plan") == [(1, "free"), (2, None)]


@pytest.mark.parametrize(
    ("ingestion", "cause"),
    [
        (transforms(page="stPoint(x, y)"), "transformConfigs[0].transformFunction: the function 'stPoint' is not"),
        (leaving_out("Groovy({clicks > 1}, clicks)"), "filterFunction: Groovy is not supported"),
        (transforms(pgae="x"), "the schema has no column 'pgae'"),
    ],
)
def test_a_bad_pipeline_is_refused_when_the_table_is_written(api, table_name, ingestion, cause):
    api.post("/schemas", make_schema(table_name))
    api.request("POST", "/tables", make_config(table_name, ingestionConfig=ingestion)).assert_error(400, cause)


def test_a_join_refuses_a_pipeline(api, table_name):
    api.post("/schemas", make_schema(table_name))
    config = make_config(table_name, tableType="REALTIME", ingestionConfig=leaving_out("clicks = 0"))
    config["task"]["taskTypeConfigsMap"]["StreamJoinTask"] = {}
    api.request("POST", "/tables", config).assert_error(400, "StreamJoinTask", "filterConfig")


@pytest.fixture
def piped_stream(cluster, kafka, table_name):
    """Makes a table with that pipeline, which reads those messages."""

    def make(messages, ingestion, schema, settings=None, **parts):
        topic = kafka.create_topic()
        kafka.produce(topic, messages)
        parts |= stream_parts(kafka.stream_config(topic, settings), **ingestion)
        return StreamTable(cluster, make_schema(table_name, **schema), make_config(table_name, **parts))

    yield make
    cluster.api.request("DELETE", f"/tables/{table_name}_REALTIME")


def test_a_stream_gives_the_rows_that_a_file_does(piped_stream):
    ingestion = ORDER_PIPELINE | transforms(sku="upper(items.sku)", ts=f'{START} + "__metadata$offset"')
    bad = {"id": 4, "items": [{"sku": "gift"}, {"sku": "good"}, {"parts": ["many"]}]}
    only_a_gift = {"id": {"not": "a number"}, "items": [{"sku": "gift"}]}
    schema = {"dimensionFieldSpecs": ORDER_COLUMNS, "metricFieldSpecs": []}
    table = piped_stream([*ORDERS, bad, only_a_gift], ingestion | {"continueOnError": True}, schema)
    table.wait_for_offsets(5)
    rows = [tuple(row.values()) for file in table.files() for row in pq.read_table(file).to_pylist()]
    assert sorted(rows, key=lambda row: row[0]) == [(*row, START + row[0] - 1) for row in ORDER_ROWS]
    assert [letter["offset"] for letter in table.dead_letters()] == [3]


def test_a_stream_halts_at_the_record_whose_transform_fails(piped_stream):
    # Each record grows to a megabyte, so that the pipeline takes them in several goes.
    messages = [{"ts": START, "x": number, "pad": "x" * 10_000, "xs": list(range(100))} for number in range(40)]
    messages[30]["x"] = "thirty"
    ingestion = unnesting("xs") | transforms(clicks="x + xs * 0 + length(pad) * 0") | leaving_out("xs > 1")
    table = piped_stream(messages, ingestion, {})
    halt = json.dumps(table.wait_for_halt("BAD_RECORD"))
    assert "offset 30 cannot be stored: column 'clicks': 'thirty' is not a number" in halt
    assert table.rows("clicks") == [(number,) for number in range(30) for _ in range(2)]


def test_the_filter_lets_a_delete_through(piped_stream):
    schema = {
        "primaryKeyColumns": ["page"],
        "dimensionFieldSpecs": [column("page", "STRING"), column("gone", "BOOLEAN")],
    }
    messages = [event(START, "a"), event(START, "b"), Message(None, key="a"), event(START, "c", clicks=None)]
    upsert = {"mode": "FULL", "deleteRecordColumn": "gone"}
    table = piped_stream(
        messages, leaving_out("clicks IS NULL"), schema, {"onNullValue": "delete"}, upsertConfig=upsert
    )
    table.wait_for_offsets(4)
    assert table.api.get(f"/tables/{table.name}/keyCount")["keyCount"] == 1


def test_pinots_github_sample_computes_its_time_column(standalone, public_data):
    folder = public_data / "pinot" / "githubEvents"
    schema = json.loads((folder / "githubEvents_schema.json").read_text())
    table = Table(standalone, schema, json.loads((folder / "githubEvents_offline_table_config.json").read_text()))
    table.upload("a.csv", b"id,type,created_at\n1,PushEvent,2018-01-01T11:00:00Z\n").json()
    assert table.rows("created_at_timestamp") == [(datetime(2018, 1, 1, 11, tzinfo=UTC),)]


def test_leading_underscores_tell_a_field_from_a_column(tmp_path):
    columns = [column("id", "LONG"), column("origin", "STRING")]
    rows, _ = compact(tmp_path, columns, transforms(origin='"_id"'), [{"_id": "abc", "id": 5}])
    assert rows == [{"id": 5, "origin": "abc"}]


def test_decimal_commas_beside_a_field_that_the_schema_lacks_are_warned_of(tmp_path):
    columns = [column("weight", "DOUBLE"), column("total", "DOUBLE")]
    _, result = compact(tmp_path, columns, transforms(total="price * 2"), "weight;price\n1,5;1.234\n2,25;7\n")
    assert "keep the decimal point" in result.stdout + result.stderr
