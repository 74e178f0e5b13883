"""Generates a benchmark table: segments/*.parquet, schema.json and table.json.

Scale 1 is 10M rows in 200 segments, unless a workload says otherwise.
The same name, scale and seed give the same files (for given numpy and pyarrow versions).
"""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.random import Generator
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Json = dict[str, Any]

ROWS = 10_000_000
SEGMENTS = 200
ZSTD_LEVEL = 1
MAX_ROWS_PER_SEGMENT = 5_000_000
DAY_START_MS = 1_705_276_800_000  # 2024-01-15T00:00:00Z
DAY_MS = 86_400_000

# Column -> (cardinality, label format). `ad_slot` is the integer dimension.
AD_STRINGS = {
    "device": (5, "device-{}"),
    "country": (50, "C{:02d}"),
    "campaign": (200, "campaign-{:04d}"),
    "site": (20_000, "site-{:05d}.example"),
}
AD_SLOTS = 16
ORDER_METRICS = ("quantity", "amount_cents", "weight_kg")
PINOT_TYPES = {
    pa.string(): "STRING",
    pa.int32(): "INT",
    pa.int64(): "LONG",
    pa.float64(): "DOUBLE",
    pa.bool_(): "BOOLEAN",
}


def zipf(rng: Generator, cardinality: int, size: int, exponent: float = 1.0) -> Ints:
    """Draw ranks in [0, cardinality) with P(rank) proportional to (rank + 1) ** -exponent."""
    cdf = np.cumsum(np.arange(1, cardinality + 1, dtype=np.float64) ** -exponent)
    return np.asarray(np.searchsorted(cdf, rng.random(size) * cdf[-1]))


def labels(cardinality: int, pattern: str) -> pa.Array:
    return pa.array([pattern.format(i) for i in range(cardinality)])


def hex_strings(raw: bytes, count: int) -> pa.Array:
    """Cut `raw` into `count` equal parts and return each as a hex string."""
    text = raw.hex().encode()
    return pa.array(np.frombuffer(text, f"S{len(text) // count}")).cast(pa.string())


def scramble(ids: Ints) -> bytes:
    """Map integers one-to-one to random-looking 8-byte values (the SplitMix64 finalizer)."""
    x = ids.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bytes((x ^ (x >> np.uint64(31))).astype(">u8").tobytes())


def stream_times(rng: Generator, part: slice, rows: int) -> Ints:
    """Event times of one stretch of a day-long stream, each up to a minute late."""
    arrival = np.arange(part.start, part.stop) * DAY_MS // rows
    return np.asarray(DAY_START_MS + np.maximum(arrival - rng.integers(0, 60_000, len(arrival)), 0))


def ad_codes(rng: Generator, size: int) -> dict[str, Ints]:
    codes = {name: zipf(rng, count, size) for name, (count, _) in AD_STRINGS.items()}
    return codes | {"ad_slot": zipf(rng, AD_SLOTS, size)}


def ad_table(rng: Generator, ts: Ints, codes: dict[str, Ints], names: Json) -> pa.Table:
    impressions = rng.geometric(0.2, len(ts))
    return pa.table(
        {
            "ts": ts,
            **{column: names[column].take(codes[column]) for column in AD_STRINGS},
            "ad_slot": codes["ad_slot"].astype(np.int32),
            "impressions": impressions,
            "clicks": rng.binomial(impressions, 0.03),
            "bid": rng.lognormal(0.0, 1.0, len(ts)).round(4),
        }
    )


def concat(rng: Generator, parts: list[slice]) -> Iterator[pa.Table]:
    """Time-ordered ad events with independent dimensions and a random 128-bit id."""
    names = {column: labels(*spec) for column, spec in AD_STRINGS.items()}
    for part in parts:
        ts = stream_times(rng, part, parts[-1].stop)
        table = ad_table(rng, ts, ad_codes(rng, len(ts)), names)
        yield table.add_column(6, "event_id", hex_strings(rng.bytes(16 * len(ts)), len(ts)))


def rollup(rng: Generator, parts: list[slice]) -> Iterator[pa.Table]:
    """Time-ordered ad events drawn from a small pool of dimension combinations."""
    names = {column: labels(*spec) for column, spec in AD_STRINGS.items()}
    pool_size = max(1, parts[-1].stop // 300)
    pool = ad_codes(rng, pool_size)
    pool["site"] = np.arange(pool_size) % AD_STRINGS["site"][0]
    for part in parts:
        ts = stream_times(rng, part, parts[-1].stop)
        picks = zipf(rng, pool_size, len(ts), exponent=0.9)
        yield ad_table(rng, ts, {column: codes[picks] for column, codes in pool.items()}, names)


def rollup_wide(rng: Generator, parts: list[slice]) -> Iterator[pa.Table]:
    """A large pool, and every segment spans the whole day: no group is final until the end."""
    names = {column: labels(*spec) for column, spec in AD_STRINGS.items()}
    pool_size = max(1, parts[-1].stop // 10)
    pool = ad_codes(rng, pool_size)
    for part in parts:
        ts = DAY_START_MS + rng.integers(0, DAY_MS, part.stop - part.start)
        picks = rng.integers(0, pool_size, len(ts))
        yield ad_table(rng, ts, {column: codes[picks] for column, codes in pool.items()}, names)


def nulls(rng: Generator, parts: list[slice]) -> Iterator[pa.Table]:
    """The rollup, with a fifth of each dimension and metric missing."""
    for table in rollup(rng, parts):
        holes = {name: pa.array(rng.random(len(table)) < 0.2) for name in table.column_names if name != "ts"}
        yield pa.table(
            {"ts": table["ts"]} | {name: pc.if_else(hole, None, table[name]) for name, hole in holes.items()}
        )


def multi_value(rng: Generator, parts: list[slice]) -> Iterator[pa.Table]:
    """The rollup, with up to four tags for each campaign in the place of its name."""
    tags = labels(300, "tag-{}")
    count, _ = AD_STRINGS["campaign"]
    offsets = np.concatenate([[0], np.cumsum(rng.integers(0, 5, count))])
    lists = pa.ListArray.from_arrays(offsets, tags.take(zipf(rng, len(tags), offsets[-1])))
    names = labels(*AD_STRINGS["campaign"])
    for table in rollup(rng, parts):
        yield table.drop_columns("campaign").append_column("tags", lists.take(pc.index_in(table["campaign"], names)))


def long_strings(rng: Generator, parts: list[slice]) -> Iterator[pa.Table]:
    """A rollup on URLs of 160 characters, of which there are half as many as rows."""
    for part in parts:
        ts = stream_times(rng, part, parts[-1].stop)
        ids = rng.integers(0, parts[-1].stop // 2 + 1, len(ts))
        paths = [hex_strings(scramble(ids + (salt << 40)), len(ts)) for salt in range(8)]
        url = pc.binary_join_element_wise("https://shop.example/item", *paths, "/")
        impressions = rng.geometric(0.2, len(ts))
        yield pa.table(
            {"ts": ts, "url": url, "impressions": impressions, "clicks": impressions // 9, "bid": ts % 97 / 4}
        )


def sixty_columns(rng: Generator, parts: list[slice]) -> Iterator[pa.Table]:
    """The concat, with fifty more columns of texts, counts and measures."""
    words = labels(1000, "value-{}")
    for table in concat(rng, parts):
        size = len(table)
        more = {f"text{i}": words.take(zipf(rng, 10 + 45 * i, size)) for i in range(20)}
        more |= {f"count{i}": rng.integers(0, 4 << i, size) for i in range(20)}
        more |= {f"measure{i}": rng.normal(100, 15, size).round(i % 4) for i in range(10)}
        yield pa.table({name: table[name] for name in table.column_names} | more)


def order_tables(rng: Generator, batches: Iterable[tuple[Ints, Ints]], delete_share: float) -> Iterator[pa.Table]:
    """A table of orders for each batch of keys and times."""
    statuses = pa.array(["created", "paid", "packed", "shipped", "delivered", "returned"])
    regions, skus = labels(50, "region-{:02d}"), labels(20_000, "sku-{:06d}")
    for keys, ts in batches:
        size = len(keys)
        quantity = rng.geometric(0.5, size)
        yield pa.table(
            {
                "order_id": hex_strings(scramble(keys), size),
                "ts": ts,
                "deleted": rng.random(size) < delete_share,
                "customer_id": keys * 2_654_435_761 % 1_000_003,
                "status": statuses.take(zipf(rng, len(statuses), size)),
                "region": regions.take(zipf(rng, len(regions), size)),
                "sku": skus.take(zipf(rng, len(skus), size)),
                "warehouse_id": zipf(rng, 300, size).astype(np.int32),
                "quantity": quantity.astype(np.int32),
                "amount_cents": quantity * rng.integers(199, 20_000, size),
                "weight_kg": rng.lognormal(0.0, 1.0, size).round(3),
            }
        )


def upsert(rng: Generator, parts: list[slice]) -> Iterator[pa.Table]:
    """Order updates. 30% of rows create a key; the rest update a recent or a long-lived hot one.

    5% of rows arrive up to an hour late, so a key's last row is not always its newest.
    """
    rows = parts[-1].stop
    if rows > DAY_MS:
        raise ValueError("upsert needs a distinct millisecond per row: use a scale of at most 8.64")
    is_new = rng.random(rows) < 0.3
    is_new[0] = True
    created = np.cumsum(is_new)
    rank = (created * rng.random(rows) ** 3).astype(np.int64)
    updated = np.where(rng.random(rows) < 0.5, rank, created - 1 - rank)
    keys = np.where(is_new, created - 1, updated)
    delay = np.where(rng.random(rows) < 0.05, rng.integers(0, rows // 24 + 1, rows), 0)
    arrival_order = np.argsort(np.arange(rows) + delay, kind="stable")
    files = (arrival_order[part] for part in parts)
    return order_tables(rng, ((keys[events], DAY_START_MS + events * DAY_MS // rows) for events in files), 0.02)


def distinct_keys(rng: Generator, parts: list[slice]) -> Iterator[pa.Table]:
    """Orders that are never updated, so every row adds a key to the index."""
    files = (np.arange(part.start, part.stop) for part in parts)
    return order_tables(rng, ((keys, DAY_START_MS + keys * DAY_MS // parts[-1].stop) for keys in files), 0)


def merge_config(merge_type: str, copies: bool = False) -> Json:
    task = {
        "copyColumnChunks": str(copies).lower(),
        "1day.mergeType": merge_type,
        "1day.bucketTimePeriod": "1d",
        "1day.bufferTimePeriod": "1d",
        "1day.maxNumRecordsPerSegment": str(MAX_ROWS_PER_SEGMENT),
        "1day.maxNumRecordsPerTask": "100000000",
    }
    if merge_type == "rollup":
        task |= {
            "1day.roundBucketTimePeriod": "1h",
            "impressions.aggregationType": "sum",
            "clicks.aggregationType": "sum",
            "bid.aggregationType": "max",
        }
    return {"tableType": "OFFLINE", "task": {"taskTypeConfigsMap": {"MergeRollupTask": task}}}


def upsert_config() -> Json:
    task = {
        "bufferTimePeriod": "0d",
        "maxNumSegmentsPerTask": "2000",
        "maxNumRecordsPerSegment": str(MAX_ROWS_PER_SEGMENT),
        "maxNumRecordsPerTask": "100000000",
    }
    return {
        "tableType": "REALTIME",
        "upsertConfig": {"mode": "FULL", "comparisonColumns": ["ts"], "deleteRecordColumn": "deleted"},
        "task": {"taskTypeConfigsMap": {"UpsertCompactMergeTask": task}},
    }


@dataclass(frozen=True)
class Workload:
    table: str
    segments: Callable[[Generator, list[slice]], Iterator[pa.Table]]
    config: Json
    metrics: tuple[str, ...] = ("impressions", "clicks", "bid")
    primary_key: str | None = None
    rows: int = ROWS
    files: int = SEGMENTS


SORTED_BY_SITE = {"tableIndexConfig": {"sortedColumn": ["site"]}}
WORKLOADS = {
    "concat": Workload("adEvents", concat, merge_config("concat")),
    "concat-copy": Workload("adEvents", concat, merge_config("concat", copies=True)),
    "rollup": Workload("adRollup", rollup, merge_config("rollup")),
    "rollup-wide": Workload("adRollupWide", rollup_wide, merge_config("rollup")),
    "upsert": Workload("orders", upsert, upsert_config(), ORDER_METRICS, "order_id"),
    "nulls": Workload("adRollup", nulls, merge_config("rollup")),
    "multi-value": Workload("adRollup", multi_value, merge_config("rollup")),
    "long-strings": Workload("adRollup", long_strings, merge_config("rollup"), rows=ROWS // 5),
    "sorted": Workload("adEvents", concat, merge_config("concat") | SORTED_BY_SITE),
    "60-columns": Workload("adEvents", sixty_columns, merge_config("concat"), rows=ROWS // 5, files=100),
    "tiny-files": Workload("adEvents", concat, merge_config("concat"), rows=ROWS // 10, files=5000),
    "distinct-keys": Workload("orders", distinct_keys, upsert_config(), ORDER_METRICS, "order_id"),
}


def field_spec(field: pa.Field) -> Json:
    if pa.types.is_list(field.type):
        return {"name": field.name, "dataType": PINOT_TYPES[field.type.value_type], "singleValueField": False}
    return {"name": field.name, "dataType": PINOT_TYPES[field.type]}


def pinot_schema(workload: Workload, schema: pa.Schema) -> Json:
    specs = {field.name: field_spec(field) for field in schema}
    time = specs.pop("ts") | {"format": "1:MILLISECONDS:EPOCH", "granularity": "1:MILLISECONDS"}
    metrics = [specs.pop(name) for name in workload.metrics]
    return {
        "schemaName": workload.table,
        "dimensionFieldSpecs": list(specs.values()),
        "metricFieldSpecs": metrics,
        "dateTimeFieldSpecs": [time],
        **({"primaryKeyColumns": [workload.primary_key]} if workload.primary_key else {}),
    }


def pinot_table(workload: Workload) -> Json:
    return {
        "tableName": workload.table,
        "segmentsConfig": {"timeColumnName": "ts"},
        **workload.config,
    }


def generate(name: str, outdir: Path, scale: float = 1.0, seed: int = 1) -> None:
    """Write workload `name` under `outdir`, whose segments folder must be absent or empty."""
    workload = WORKLOADS[name]
    rows, count = round(workload.rows * scale), max(4, round(workload.files * scale))
    if rows < count:
        raise ValueError(f"scale {scale} leaves less than one row per segment")
    folder = outdir / "segments"
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise ValueError(f"{folder} is not empty")

    parts = [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]
    for i, table in enumerate(workload.segments(np.random.default_rng(seed), parts)):
        path = folder / f"{workload.table}_{i:05d}.parquet"
        pq.write_table(table, path, compression="zstd", compression_level=ZSTD_LEVEL, store_schema=False)
    documents = {"schema.json": pinot_schema(workload, table.schema), "table.json": pinot_table(workload)}
    for filename, document in documents.items():
        (outdir / filename).write_text(json.dumps(document, indent=2) + "\n")
