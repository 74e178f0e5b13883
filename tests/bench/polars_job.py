"""Each job in Polars, in the quickest of the idioms that were tried."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

HOUR_MS = 3_600_000
LABELS = ["device", "country", "campaign", "site"]


def plan(job: str, inputs: list[Path]) -> pl.LazyFrame:
    rows, ts = pl.scan_parquet(inputs), pl.col("ts")
    if job == "concat":
        return rows
    if job == "upsert":
        newest = pl.scan_parquet(inputs).group_by("order_id").agg(ts.max())
        return rows.join(newest, on=["order_id", "ts"], how="semi").filter(~pl.col("deleted"))
    if job == "rollup-wide":
        rows = rows.cast(dict.fromkeys(LABELS, pl.Categorical))
    metrics = pl.col("impressions").sum(), pl.col("clicks").sum(), pl.col("bid").max()
    return rows.group_by(ts - ts % HOUR_MS, *LABELS, "ad_slot").agg(*metrics)


def prepare(job: str, inputs: list[Path], output: Path, _threads: int) -> Callable[[], object]:
    return lambda: plan(job, inputs).sink_parquet(
        pl.PartitionBy(output, max_rows_per_file=5_000_000, approximate_bytes_per_file=None),
        compression="zstd",
        compression_level=1,
        maintain_order=False,
        engine="in-memory" if job == "rollup" else "streaming",
    )
