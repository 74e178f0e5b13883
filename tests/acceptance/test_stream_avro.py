"""Avro records from a real broker. fastavro writes them, and DuckDB or Arrow reads the tables."""

import io
import json
import ssl
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pyarrow.parquet as pq
import pytest

from api import wait_until
from kafka import Message, stream_parts
from s3 import make_certificate
from schema_registry import HANG, HANG_UP, Registry, datum, framed
from tables import column, event, make_config, make_schema, time_column
from test_stream_ingest import KEYED, START, StreamTable, numbered, updates
from test_upsert_load import newest

DECODER = "stream.kafka.decoder.class.name"
PROP = "stream.kafka.decoder.prop."
PACKAGE = "org.apache.pinot.plugin.inputformat.avro."
URL = PROP + "schema.registry.rest.url"
LOGIN = PROP + "schema.registry.basic.auth.user.info"


def record(name="Row", /, **types):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": value} for key, value in types.items()]}


def logical(base, name, **settings):
    return {"type": base, "logicalType": name, **settings}


TYPES = {"page": "string", "country": ["null", "string"], "clicks": "long", "revenue": "double", "ts": "long"}
EVENT = record(**TYPES)


def inline(schema):
    return {DECODER: PACKAGE + "SimpleAvroMessageDecoder", PROP + "schema": json.dumps(schema)}


def registered(*urls):
    return {DECODER: PACKAGE + "confluent.KafkaConfluentSchemaRegistryAvroMessageDecoder", URL: ",".join(urls)}


@pytest.fixture
def registry():
    with Registry() as server:
        yield server


@pytest.fixture
def avro_table(cluster, kafka, table_name, registry):
    """Makes a table that reads a new topic with these messages. It is deleted before the registry stops."""

    def make(settings, messages, schema=None, ingestion=None, **parts):
        topic = kafka.create_topic()
        kafka.produce(topic, messages)
        parts |= stream_parts(kafka.stream_config(topic, settings), **(ingestion or {}))
        return StreamTable(cluster, make_schema(table_name, **(schema or {})), make_config(table_name, **parts))

    yield make
    cluster.api.request("DELETE", f"/tables/{table_name}_REALTIME")


def settings_of(config):
    return config["ingestionConfig"]["streamIngestionConfig"]["streamConfigMaps"][0]


def stored_rows(table):
    return [row for file in table.files() for row in pq.read_table(file).to_pylist()]


def wait_for_outage(table, cause):
    def waiting():
        return [p for p in table.partitions() if p["reasonCode"] == "OUTAGE" and cause in p["reason"]]

    return wait_until(waiting, f"the partition waits for its registry: {cause}")[0]


def test_a_record_gives_the_row_that_it_does_in_a_file(avro_table, new_table):
    moment = datetime(2024, 2, 29, 1, 2, 3, 456789, UTC)
    micros = logical("long", "timestamp-micros")
    key = uuid.UUID(int=2**100 + 7)
    price = Decimal("-12345678901234567890.0001")
    cases = {  # The Avro type and value, and the column's type and value.
        "widened": ("float", 0.1, "DOUBLE", 0.10000000149011612),
        "raw": ("bytes", b"\x00\xff", "BYTES", b"\x00\xff"),
        "text": ("bytes", "søk".encode(), "STRING", "søk"),
        "id": ({"type": "fixed", "name": "Id", "size": 16}, key.bytes, "UUID", str(key)),
        "either": (["null", "string", "int"], 7, "STRING", "7"),
        "price": (logical("bytes", "decimal", precision=30, scale=4), price, "BIG_DECIMAL", price),
        "at": (["null", micros], moment, "TIMESTAMP", moment),
        "never": (["null", micros], None, "TIMESTAMP", None),
        "millis": (micros, moment, "LONG", 1709168523456),
        "day": (logical("int", "date"), date(1969, 12, 31), "INT", -1),
        "counts": ({"type": "map", "values": "int"}, {"a": 1}, "JSON", '{"a":1}'),
    }
    types, written, column_types, expected = ({name: case[i] for name, case in cases.items()} for i in range(4))
    writer = record(**types, items={"type": "array", "items": record("Item", n="int")}, born=micros, ts=micros)
    row = written | {"items": [{"n": 1}, {"n": 2}, {"n": 3}], "born": moment, "ts": moment}
    column_types |= {"items.n": "INT", "later": "LONG"}
    schema = {
        "dimensionFieldSpecs": [column(*each) for each in column_types.items()],
        "metricFieldSpecs": [],
        "dateTimeFieldSpecs": [time_column("INT", "1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd")],
    }
    ingestion = {
        "complexTypeConfig": {"fieldsToUnnest": ["items"]},
        "transformConfigs": [{"columnName": "later", "transformFunction": "born + 1"}],
        "filterConfig": {"filterFunction": "items.n = 2"},
    }
    settings = inline(writer) | {PROP + "leading.bytes.to.strip": "3"}
    streamed = avro_table(settings, [b"abc" + datum(writer, row)], schema, ingestion)
    loaded = new_table(schema=schema, ingestionConfig=ingestion)
    container = io.BytesIO()
    fastavro.writer(container, writer, [row])
    loaded.upload("rows.avro", container.getvalue()).json()
    streamed.wait_for_offsets(1)
    expected |= {"later": 1709168523457, "ts": 20240229}
    assert stored_rows(streamed) == stored_rows(loaded) == [expected | {"items.n": n} for n in (1, 3)]


def test_a_bad_inline_schema_is_refused(api, kafka, table_name):
    api.post("/schemas", make_schema(table_name))
    config = make_config(table_name, **stream_parts(kafka.stream_config("unread", inline(record(n="lung")))))
    api.request("POST", "/tables", config).assert_error(400, PROP + "schema", "lung")


def test_versions_references_and_deletes_mix_in_an_upsert_table(avro_table, registry, tmp_path):
    page = {"type": "enum", "name": "Page", "namespace": "web", "symbols": [f"p{n}" for n in range(40)]}
    registry.register(page, subject="web.Page")
    later = {"ts": logical("long", "timestamp-millis"), "revenue": "float", "clicks": "int", "country": "string"}
    referring = registry.register(record(**later, page="web.Page"), references=["web.Page"])
    writers = [registry.writer(EVENT), lambda row: framed(referring, datum(record(**later, page=page), row))]
    rows = [row | {"page": "p" + row["page"]} for row in updates(200)]
    messages = [Message(writers[row["clicks"] % 2](row), row["page"]) for row in rows]
    columns = [column("page", "STRING"), column("country", "STRING"), column("gone", "BOOLEAN")]
    with Registry() as broken:
        broken.trouble = HANG_UP
        table = avro_table(
            registered(broken.url, registry.url + "/") | {"onNullValue": "delete"},
            [*messages, Message(None, rows[0]["page"])],
            KEYED | {"dimensionFieldSpecs": columns},
            upsertConfig={"mode": "FULL", "deleteRecordColumn": "gone"},
        )
        table.wait_for_offsets(201)
    table.assert_shows([row for row in rows if row["page"] != rows[0]["page"]], tmp_path, newest("page", "ts"))


def test_undecodable_records_halt_and_then_become_dead_letters_as_they_were(avro_table, registry):
    write = registry.writer(EVENT)
    good = write(event(START))
    bad = {good[:-1]: "cut short", good + b"\xff": "follow the record", b"\x01" + good[1:]: "magic byte"}
    bad[framed(7, good[5:])] = "schema 7"
    table = avro_table(registered(registry.url), [good, *bad, good])
    halted = table.wait_for_halt("BAD_RECORD")
    assert halted["nextOffset"] == 1
    assert "offset 1" in halted["reason"]
    assert "cut short" in halted["reason"]

    table.config["ingestionConfig"]["continueOnError"] = True
    table.save_config().json()
    table.wait_for_offsets(6)
    table.assert_has([event(START)] * 2)
    for letter, (value, cause) in zip(table.dead_letters(), bad.items(), strict=True):
        assert bytes.fromhex(letter["valueHex"]) == value
        assert cause in letter["cause"]


@pytest.mark.parametrize(("trouble", "cause"), [(HANG_UP, "no reply from"), (HANG, "silent for")])
def test_records_wait_for_a_registry_that_is_down(avro_table, registry, trouble, cause):
    registry.trouble = trouble
    settings = registered(registry.url) | {"stream.kafka.fetch.timeout.millis": "3000"}
    values = [Message(None), *map(registry.writer(EVENT), numbered(0, 5))]
    table = avro_table(settings, values, ingestion={"continueOnError": True})
    assert registry.url in wait_for_outage(table, cause)["reason"]
    table.wait_for_offsets(1)
    registry.trouble = None
    table.wait_for_offsets(6)
    table.assert_has(numbered(0, 5))
    assert table.dead_letters() == []


def test_a_refused_login_costs_no_record_and_is_never_shown(avro_table, cluster, tmp_path):
    authority = make_certificate(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(authority, tmp_path / "private.key")
    with Registry(tls) as secured:
        secured.login = "tamp:hush-right"
        settings = registered(secured.url) | {
            PROP + "basic.auth.credentials.source": "USER_INFO",
            LOGIN: "tamp:hush-wrong",
            PROP + "schema.registry.ssl.truststore.location": str(authority),
            PROP + "schema.registry.ssl.keystore.location": "",
        }
        table = avro_table(settings, map(secured.writer(EVENT), numbered(0, 5)), ingestion={"continueOnError": True})
        shown = [wait_for_outage(table, "refused the credentials"), table.api.get(f"/tables/{table.name}")]
        assert settings_of(shown[1]["REALTIME"])[LOGIN] == "*****"

        in_url = {URL: secured.url.replace("//", "//tamp:hush-right@"), PROP + "basic.auth.credentials.source": "URL"}
        settings_of(table.config).update(in_url)
        shown.append(table.save_config().json())
        table.wait_for_offsets(5)
    table.assert_has(numbered(0, 5))
    assert table.dead_letters() == []
    shown += [table.api.get(f"/tables/{table.name}{route}") for route in ("", "/history")]
    assert "hush" not in json.dumps(shown)
    assert not [log for log in cluster.folder.glob("*.log") if b"hush-" in log.read_bytes()]
