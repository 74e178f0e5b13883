"""The peer: each workload as a tuned DuckDB job. Its queries are also the reference for correct output.

Run as a program, it does one job and prints the time that the job alone took, without Python's start.
"""

import json
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import duckdb

from measuring import parquet_files

HOUR_MS = 3_600_000


def connect(threads: int) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    db.execute(f"SET threads = {threads}; SET preserve_insertion_order = false; SET enable_progress_bar = false")
    return db


def quote(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def scan(files: Iterable[Path]) -> str:
    return f"FROM read_parquet([{', '.join(map(quote, files))}], hive_partitioning = false)"


def query(workload: str, inputs: list[Path]) -> str:
    source = scan(inputs)
    if workload == "concat":
        return source
    if workload == "upsert-with-deletes":
        return f"{source} QUALIFY row_number() OVER (PARTITION BY order_id ORDER BY ts DESC) = 1"
    if workload == "upsert":
        return f"FROM ({query('upsert-with-deletes', inputs)}) WHERE NOT deleted"
    return f"""SELECT ts - ts % {HOUR_MS} AS ts, device, country, campaign, site, ad_slot,
        sum(impressions)::BIGINT AS impressions, sum(clicks)::BIGINT AS clicks, max(bid) AS bid
        {source} GROUP BY ALL"""


def digest(sql: str, threads: int) -> tuple[int, int]:
    """The row count, and a checksum that depends on neither the order of rows nor that of columns."""
    with connect(threads) as db:
        cells = ", ".join(f'"{column}"' for column in sorted(db.sql(sql).columns))
        [(rows, checksum)] = db.sql(f"SELECT count(*), sum(hash({cells})) FROM ({sql})").fetchall()
        return rows, checksum


def run(workload: str, inputs: Path, output: Path, threads: int) -> dict[str, float]:
    db = connect(threads)
    db.execute(f"SET temp_directory = {quote(output.with_suffix('.spill'))}")
    # DuckDB cannot cap the rows of a file exactly; 38 of its 122,880-row groups stay under 5M.
    options = f"""FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, ROW_GROUPS_PER_FILE 38, PER_THREAD_OUTPUT,
        WRITE_BLOOM_FILTER false, PARQUET_VERSION {"v2" if workload == "concat" else "v1"}"""
    wall, cpu = time.perf_counter(), time.process_time()
    db.execute(f"COPY ({query(workload, parquet_files(inputs))}) TO {quote(output)} ({options})")
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


if __name__ == "__main__":
    print(json.dumps(run(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))))
