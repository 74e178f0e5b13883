"""How `tamp compact` fares with one thread, little memory and many rows, and how fast its copied output is read."""

import argparse
import shutil
import statistics
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from measuring import (
    MIB,
    Sample,
    answer,
    checked,
    data_of,
    in_child,
    markdown,
    parquet_files,
    run_compact,
    summarize,
    with_merge_keys,
)

# The upsert workload runs out of distinct times above a scale of 8.
GROWTH = {"rollup-wide": 10, "upsert": 8}


def changed(options: argparse.Namespace, **settings: Any) -> argparse.Namespace:
    return argparse.Namespace(**(vars(options) | settings))


def compare(workload: str, variants: dict[str, argparse.Namespace]) -> dict[str, Sample]:
    """The variants take turns."""
    samples: dict[str, list[Sample]] = {name: [] for name in variants}
    answers = {}
    for number in range(max(options.repeats for options in variants.values())):
        for name, options in variants.items():
            if number >= options.repeats:
                continue
            data = data_of(workload, options.scale, options)
            if data not in answers:
                answers[data] = answer(workload, parquet_files(data / "segments"), options)
            run = partial(run_compact, data, options=options)
            samples[name].append(checked(f"{workload}, {name}", run, answers[data], options))
    return {name: summarize(runs) for name, runs in samples.items()}


def limits(options: argparse.Namespace) -> str:
    rows = [["Workload", "With", "Wall s", "Peak MiB", "Time for a row, against the usual run"]]
    for workload in ("concat", "rollup", "rollup-wide", "upsert"):
        variants = {"the usual": options, "one thread": changed(options, threads=1)}
        if growth := GROWTH.get(workload):
            variants["--memory-limit 256M"] = changed(options, memory_limit="256M")
            variants[f"{growth} times the rows"] = changed(options, scale=options.scale * growth, repeats=1)
        samples = compare(workload, variants)
        usual = samples.pop("the usual").wall / options.scale
        for name, run in samples.items():
            ratio = run.wall / variants[name].scale / usual
            rows.append([workload, name, f"{run.wall:.2f}", f"{run.peak_bytes / MIB:.0f}", f"{ratio:.2f}x"])
    return markdown(rows)


def _scan_seconds(files: list[Path], threads: int) -> float:
    import duckdb_job

    return duckdb_job.scan_seconds(files, threads)


def _write_row_groups(inputs: list[Path], output: Path, rows: int) -> None:
    import pyarrow.parquet as pq

    options = {"compression": "zstd", "compression_level": 1, "store_schema": False}
    pq.write_table(pq.read_table(inputs), output, row_group_size=rows, **options)


def _as_segments(data: Path, folder: Path, options: argparse.Namespace) -> Path:
    """The same job on the same rows, in Tamp's own segments of the smallest size that it copies."""
    with_merge_keys(data, folder, {"1day.maxNumRecordsPerSegment": "50000", "copyColumnChunks": "false"})
    run_compact(folder, folder / "segments", options, inputs=data / "segments")
    shutil.copy(data / "table.json", folder)
    return folder


def scans(options: argparse.Namespace) -> str:
    """PyArrow writes the sizes that Tamp does not make, which tells a size's effect from an encoding's."""
    with tempfile.TemporaryDirectory(dir=options.data) as name:
        copying = data_of("concat-copy", options.scale, options)
        jobs = {
            "250,000 rows, re-encoded": data_of("concat", options.scale, options),
            "50,000, copied from Tamp's segments": _as_segments(copying, Path(name, "own"), options),
            "50,000, copied from PyArrow's files": copying,
        }
        outputs = {}
        for number, (label, data) in enumerate(jobs.items()):
            run_compact(data, Path(name, str(number)), options)
            outputs[label] = parquet_files(Path(name, str(number)))
        for size in (250_000, 10_000, 2_000):
            outputs[f"{size:,}, written by PyArrow"] = [path := Path(name, f"{size}.parquet")]
            in_child(_write_row_groups, parquet_files(copying / "segments"), path, size)
        rounds = [
            [in_child(_scan_seconds, files, options.threads) for files in outputs.values()]
            for _ in range(options.repeats)
        ]
    seconds = [statistics.median(times) for times in zip(*rounds, strict=True)]
    rows = [[label, f"{time:.2f}", f"{time / seconds[0]:.2f}x"] for label, time in zip(outputs, seconds, strict=True)]
    return markdown([["Row groups", "DuckDB's scan, s", "Ratio"], *rows])
