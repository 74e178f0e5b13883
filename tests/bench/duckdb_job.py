"""Each job in tuned DuckDB. Its queries are also the reference for correct output."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path

import duckdb

HOUR_MS = 3_600_000


def connect(threads: int) -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    db.execute(f"SET threads = {threads}; SET preserve_insertion_order = false; SET enable_progress_bar = false")
    return db


def quote(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def scan(files: Iterable[Path]) -> str:
    return f"FROM read_parquet([{', '.join(map(quote, files))}], hive_partitioning = false)"


def query(job: str, inputs: list[Path]) -> str:
    source = scan(inputs)
    if job == "concat":
        return source
    if job == "sort":
        return f"{source} ORDER BY site"
    if job == "upsert-with-deletes":
        return f"{source} QUALIFY row_number() OVER (PARTITION BY order_id ORDER BY ts DESC) = 1"
    if job == "upsert":
        return f"FROM ({query('upsert-with-deletes', inputs)}) WHERE NOT deleted"
    return f"""SELECT ts - ts % {HOUR_MS} AS ts, * EXCLUDE (ts, impressions, clicks, bid),
        sum(impressions)::BIGINT AS impressions, sum(clicks)::BIGINT AS clicks, max(bid) AS bid
        {source} GROUP BY ALL"""


def digest(sql: str, threads: int) -> tuple[int, int]:
    """The row count, and a checksum that depends on neither the order of rows nor that of columns."""
    with connect(threads) as db:
        cells = ", ".join(f'"{column}"' for column in sorted(db.sql(sql).columns))
        [(rows, checksum)] = db.sql(f"SELECT count(*), sum(hash({cells})) FROM ({sql})").fetchall()
        return rows, checksum


def prepare(job: str, inputs: list[Path], output: Path, threads: int) -> Callable[[], object]:
    db = connect(threads)
    db.execute(f"SET temp_directory = {quote(output / '.spill')}")
    # DuckDB cannot cap the rows of a file exactly; 38 of its 122,880-row groups stay under 5M.
    files = "ROW_GROUPS_PER_FILE 38, PER_THREAD_OUTPUT, OVERWRITE_OR_IGNORE"
    if job == "sort":
        db.execute("SET preserve_insertion_order = true")
        files, output = "PRESERVE_ORDER true", output / "sorted.parquet"
    options = f"""FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1, WRITE_BLOOM_FILTER false, {files},
        PARQUET_VERSION {"v2" if job in ("concat", "sort") else "v1"}"""
    return lambda: db.execute(f"COPY ({query(job, inputs)}) TO {quote(output)} ({options})")


def scan_seconds(files: list[Path], threads: int) -> float:
    """The time to read every value of the files, as a query would."""
    with connect(threads) as db:
        # Otherwise the footers alone may answer.
        db.execute("SET disabled_optimizers = 'statistics_propagation'")
        started = time.perf_counter()
        db.execute(f"SELECT max(COLUMNS(*)) {scan(files)}").fetchall()
        return time.perf_counter() - started
