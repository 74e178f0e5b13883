"""What all workloads share: generated data, timed processes, checked outputs and the printed table."""

import argparse
import functools
import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

HERE = Path(__file__).resolve().parent
MIB = 2**20
PEERS = ("DuckDB", "Polars", "PyArrow")

T = TypeVar("T")
Digest = tuple[int, int]


@dataclass(frozen=True)
class Sample:
    wall: float
    cpu: float
    peak_bytes: int
    output_bytes: int = 0


@functools.cache
def _child() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def in_child(function: Callable[..., T], *arguments: Any) -> T:
    """A process inherits its parent's peak memory, so this one must never load data or a large library."""
    return _child().submit(function, *arguments).result()


def _generate(workload: str, folder: Path, scale: float) -> None:
    import workloads

    shutil.rmtree(folder / "segments", ignore_errors=True)
    workloads.generate(workload, folder, scale)


def data_of(workload: str, scale: float, options: argparse.Namespace) -> Path:
    data: Path = options.data / f"{workload}-{scale:g}"
    if not (data / "table.json").exists():
        print(f"{workload}: generating {data}", file=sys.stderr)
        in_child(_generate, workload, data, scale)
    return data


def parquet_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.parquet"))


def _digest(job: str, files: list[Path], threads: int) -> Digest:
    import duckdb_job

    return duckdb_job.digest(duckdb_job.query(job, files), threads)


def answer(job: str, files: list[Path], options: argparse.Namespace) -> Digest:
    """The digest of what DuckDB makes of the files. The job `concat` takes them as they are."""
    return in_child(_digest, job, files, options.threads)


def check(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        sys.exit(f"{what} is wrong: {actual}, not {expected}")


def measure(command: list[str | Path]) -> tuple[Sample, bytes]:
    """Also returns what it printed."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    if status != 0:
        sys.exit(f"{command[0]} {command[1]} failed")
    return Sample(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024), printed


def run_compact(data: Path, output: Path, options: argparse.Namespace, inputs: Path | None = None) -> Sample:
    command = [options.tamp, "compact", "--schema", data / "schema.json", "--table", data / "table.json"]
    command += ["--output", output, "--threads", str(options.threads), "--memory-limit", options.memory_limit]
    return measure([*command, inputs or data / "segments"])[0]


def with_merge_keys(data: Path, folder: Path, keys: dict[str, str]) -> Path:
    """Makes a folder with the workload's schema and config, and these keys in its MergeRollupTask."""
    folder.mkdir()
    shutil.copy(data / "schema.json", folder)
    table = json.loads((data / "table.json").read_text())
    table["task"]["taskTypeConfigsMap"]["MergeRollupTask"].update(keys)
    (folder / "table.json").write_text(json.dumps(table))
    return folder


def run_peer(engine: str, job: str, data: Path, output: Path, options: argparse.Namespace) -> Sample:
    sample, printed = measure(
        [sys.executable, HERE / "peer.py", engine, job, data / "segments", output, str(options.threads)]
    )
    return replace(sample, **json.loads(printed))


def checked(what: str, run: Callable[[Path], Sample], expected: Digest, options: argparse.Namespace) -> Sample:
    """One run into a fresh folder, whose files have to have the expected rows."""
    os.sync()
    with tempfile.TemporaryDirectory(dir=options.data) as folder:
        output = Path(folder, "output")
        sample = with_output(run(output), parquet_files(output))
        check(f"{what}: the output", answer("concat", parquet_files(output), options), expected)
    print(f"{what} took {sample.wall:.2f} s, and its output is right", file=sys.stderr)
    return sample


def with_output(sample: Sample, files: list[Path]) -> Sample:
    return replace(sample, output_bytes=sum(file.stat().st_size for file in files))


def summarize(runs: list[Sample]) -> Sample:
    return Sample(
        wall=statistics.median(run.wall for run in runs),
        cpu=statistics.median(run.cpu for run in runs),
        peak_bytes=max(run.peak_bytes for run in runs),
        output_bytes=max(run.output_bytes for run in runs),
    )


def table(results: dict[str, dict[str, Sample]]) -> str:
    lines = [["Workload", "Engine", "Wall s", "CPU s", "Peak MiB", "Output MiB", "Wall ratio", "CPU ratio"]]
    for workload, engines in results.items():
        peer = min((run for engine, run in engines.items() if engine in PEERS), key=lambda run: run.wall)
        for engine, run in engines.items():
            figures = [f"{run.wall:.2f}", f"{run.cpu:.2f}", f"{run.peak_bytes / MIB:.0f}"]
            ratios = [f"{peer.wall / run.wall:.2f}x", f"{peer.cpu / run.cpu:.2f}x"] if engine not in PEERS else ["", ""]
            lines.append([workload, engine, *figures, f"{run.output_bytes / MIB:.1f}", *ratios])
    return markdown(lines)


def markdown(rows: list[list[str]]) -> str:
    """The first row is the heading."""
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
