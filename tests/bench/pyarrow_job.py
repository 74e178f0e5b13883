"""Each job in PyArrow, with text kept in dictionaries and a tuned writer on every thread."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.acero
import pyarrow.compute as pc
import pyarrow.parquet as pq

HOUR_MS = 3_600_000
ROW_GROUP_ROWS = 500_000
FILES_PER_ROW_GROUP = 10
ROW_GROUPS_PER_FILE = 10
DIMENSIONS = ["device", "country", "campaign", "site", "ad_slot"]
AGGREGATES = [("impressions", "sum"), ("clicks", "sum"), ("bid", "max")]
CODED = {"device", "country", "campaign", "site", "status", "region", "sku"}
DISTINCT = {"ts", "event_id", "bid", "order_id", "customer_id", "amount_cents", "weight_kg"}


def read(files: Sequence[Path], columns: list[str] | None = None) -> pa.Table:
    coded = CODED.intersection(pq.read_schema(files[0]).names)
    readers = (pq.ParquetFile(path, read_dictionary=coded, memory_map=True) for path in files)
    return pa.concat_tables(reader.read(columns, use_threads=False) for reader in readers)


def read_by_hour(files: Sequence[Path]) -> pa.Table:
    table = read(files)
    return table.set_column(0, "ts", pc.multiply(pc.divide(table["ts"], HOUR_MS), HOUR_MS))


def roll_up(table: pa.Table, threads: bool) -> pa.Table:
    groups = table.unify_dictionaries().group_by(["ts", *DIMENSIONS], use_threads=threads)
    return groups.aggregate(AGGREGATES).rename_columns({f"{name}_{how}": name for name, how in AGGREGATES})


def open_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        compression_level=1,
        store_schema=False,
        use_dictionary=[name for name in schema.names if name not in DISTINCT],
        column_encoding={"ts": "DELTA_BINARY_PACKED"},
        write_batch_size=65_536,
        max_rows_per_page=ROW_GROUP_ROWS,
    )


@dataclass
class Job:
    inputs: list[Path]
    output: Path
    threads: int

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(function, items))

    def groups_of_files(self) -> list[list[Path]]:
        return [self.inputs[i : i + FILES_PER_ROW_GROUP] for i in range(0, len(self.inputs), FILES_PER_ROW_GROUP)]

    def write(self, pieces: Sequence[Any], load: Callable[[Any], pa.Table]) -> None:
        """Each piece becomes a row group."""
        files = min(len(pieces), max(self.threads, -(-len(pieces) // ROW_GROUPS_PER_FILE)))

        def write_file(number: int) -> None:
            writer = None
            for piece in pieces[number::files]:
                # Arrow gives up a dictionary that changes inside a row group.
                table = load(piece).unify_dictionaries().combine_chunks()
                writer = writer or open_writer(self.output / f"{number}.parquet", table.schema)
                writer.write_table(table)
            if writer:
                writer.close()

        self.map(write_file, range(files))

    def concat(self) -> None:
        self.write(self.groups_of_files(), read)

    def rollup(self, in_two_steps: bool) -> None:
        load = (lambda files: roll_up(read_by_hour(files), threads=False)) if in_two_steps else read_by_hour
        table = roll_up(pa.concat_tables(self.map(load, self.groups_of_files())), threads=self.threads > 1)
        self.write(range(0, len(table), ROW_GROUP_ROWS), lambda first: table.slice(first, ROW_GROUP_ROWS))

    def upsert(self) -> None:
        tables = self.map(lambda path: read([path], ["order_id", "ts", "deleted"]), self.inputs)
        table = pa.concat_tables(tables)
        ts = table["ts"].to_numpy()
        keys = np.concatenate([chunk.indices.to_numpy() for chunk in table["order_id"].dictionary_encode().chunks])
        latest = np.full(keys.max() + 1, np.iinfo(np.int64).min)
        np.maximum.at(latest, keys, ts)
        live = (ts == latest[keys]) & ~table["deleted"].to_numpy()
        masks = dict(zip(self.inputs, np.split(live, np.cumsum([len(each) for each in tables])), strict=False))
        self.write(self.groups_of_files(), lambda files: pa.concat_tables(read([f]).filter(masks[f]) for f in files))


def prepare(job: str, inputs: list[Path], output: Path, threads: int) -> Callable[[], object]:
    pa.set_cpu_count(threads)
    work = Job(inputs, output, threads)
    if job.startswith("rollup"):
        return lambda: work.rollup(in_two_steps=job == "rollup")
    return work.concat if job == "concat" else work.upsert
