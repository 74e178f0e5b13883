"""Records a second from a real Kafka broker to Tamp's commit, beside a consumer that only fetches them."""

import argparse
import json
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from measuring import MIB, Digest, Sample, answer, check, in_child, markdown, summarize
from services import service
from standalone import TABLE, Standalone, standalone

RECORDS = 5_000_000
TOPIC = "orders"
PARTITIONS = 2
BARE = "Bare consumer"


def _call(name: str, *arguments: Any) -> Any:
    import stream_records

    return getattr(stream_records, name)(*arguments)


def write_documents(folder: Path, address: str, upsert: bool) -> None:
    def fields(**types: str) -> list[dict[str, str]]:
        return [{"name": name, "dataType": data_type} for name, data_type in types.items()]

    schema: dict[str, Any] = {
        "schemaName": "orders",
        "dimensionFieldSpecs": fields(
            order_id="STRING", customer="STRING", country="STRING", deleted="BOOLEAN", note="STRING"
        ),
        "metricFieldSpecs": fields(quantity="INT", amount_cents="LONG", weight_kg="DOUBLE"),
        "dateTimeFieldSpecs": [{"name": "ts", "dataType": "LONG", "format": "EPOCH", "granularity": "MILLISECONDS"}],
    }
    stream = {
        "streamType": "kafka",
        "stream.kafka.broker.list": address,
        "stream.kafka.topic.name": TOPIC,
        "stream.kafka.decoder.class.name": "org.apache.pinot.plugin.inputformat.json.JSONMessageDecoder",
        "stream.kafka.consumer.prop.auto.offset.reset": "smallest",
        "stream.commit.interval": "1s",
    }
    table = {
        "tableName": "orders",
        "tableType": "REALTIME",
        "segmentsConfig": {"timeColumnName": "ts"},
        "ingestionConfig": {"streamIngestionConfig": {"streamConfigMaps": [stream]}},
    }
    if upsert:
        schema["primaryKeyColumns"] = ["order_id"]
        table["upsertConfig"] = {"mode": "FULL", "deleteRecordColumn": "deleted"}
    (folder / "schema.json").write_text(json.dumps(schema))
    (folder / "table.json").write_text(json.dumps(table))


def committed(server: Standalone) -> int:
    partitions = server.call(f"/tables/{TABLE}/pauseStatus")["partitions"]
    for partition in partitions:
        if partition["state"] == "HALTED":
            sys.exit(f"a partition halted: {partition['reason']}")
    return sum(partition["nextOffset"] or 0 for partition in partitions)


def ingest(address: str, upsert: bool, records: int, expected: Digest, options: argparse.Namespace) -> Sample:
    """From creating the table until its last offset is seen to be committed."""
    with tempfile.TemporaryDirectory(dir=options.data) as name, standalone(Path(name, "server"), options) as server:
        folder = Path(name)
        write_documents(folder, address, upsert)
        started, before = time.perf_counter(), server.cpu_seconds()
        server.client("table", "create", "--schema", folder / "schema.json", "--table", folder / "table.json")
        server.wait_for(lambda: committed(server) == records)
        sample = Sample(time.perf_counter() - started, server.cpu_seconds() - before, server.peak_bytes())

        server.client("export", TABLE, "--output", folder / "export.parquet")
        check("stream: the table", answer("concat", [folder / "export.parquet"], options), expected)
        if upsert:
            check("stream: the key count", server.key_count(), expected[0])
        return sample


def report(records: int, value_bytes: int, results: dict[str, Sample]) -> str:
    lines = [["Reader", "Records/s", "Wall s", "CPU s", "Peak MiB", "Share of the bare rate"]]
    for reader, run in results.items():
        own = [f"{run.peak_bytes / MIB:.0f}", f"{results[BARE].wall / run.wall:.2f}"] if reader != BARE else ["", ""]
        lines.append([reader, f"{records / run.wall:,.0f}", f"{run.wall:.2f}", f"{run.cpu:.2f}", *own])
    size = value_bytes / records
    return f"{markdown(lines)}\n\nstream: {records:,} records of {size:.0f} bytes in {PARTITIONS} partitions."


def run(options: argparse.Namespace) -> str:
    records = max(round(RECORDS * options.scale), 1)
    options.data.mkdir(parents=True, exist_ok=True)
    samples: dict[str, list[Sample]] = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=options.data) as folder, service("kafka", Path(folder, "kafka")) as address:
        print(f"stream: sending {records:,} records to {address}", file=sys.stderr)
        source = Path(folder, "records.parquet")
        in_child(_call, "generate", source, records)
        value_bytes = in_child(_call, "fill", address, TOPIC, PARTITIONS, source)
        expected = {False: answer("concat", [source], options), True: answer("upsert", [source], options)}
        for _ in range(options.repeats):
            wall, cpu = in_child(_call, "consume", address, TOPIC, PARTITIONS, records)
            samples[BARE].append(Sample(wall, cpu, 0))
            for reader, upsert in {"Tamp, append": False, "Tamp, upsert": True}.items():
                sample = ingest(address, upsert, records, expected[upsert], options)
                print(f"stream: {reader} took {sample.wall:.2f} s, and its table is right", file=sys.stderr)
                samples[reader].append(sample)
    return report(records, value_bytes, {reader: summarize(runs) for reader, runs in samples.items()})
