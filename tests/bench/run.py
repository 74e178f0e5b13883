"""Runs `tamp compact` and DuckDB in turn on the same files, checks every output, and prints how they compare.

The exit code is 1 if an output is wrong. Speed is reported, and never judged.
"""

import argparse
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

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
WORKLOADS = ("concat", "rollup", "rollup-wide")
MIB = 2**20


@dataclass(frozen=True)
class Sample:
    wall: float
    cpu: float
    peak_bytes: int
    output_bytes: int


def in_child(function: Callable[..., object], *arguments: object) -> object:
    """A process inherits its parent's peak memory, so this one must never load data or a large library."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def generate(workload: str, folder: Path, scale: float) -> None:
    import workloads

    shutil.rmtree(folder / "segments", ignore_errors=True)
    workloads.generate(workload, folder, scale)


def digest(workload: str, folder: Path, threads: int) -> object:
    import duckdb_job

    return duckdb_job.digest(duckdb_job.query(workload, folder), threads)


def measure(command: list[str | Path], output: Path) -> tuple[Sample, bytes]:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    if status != 0:
        sys.exit(f"{command[0]} failed")
    size = sum(file.stat().st_size for file in output.iterdir())
    return Sample(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, size), printed


def run_tamp(_workload: str, data: Path, output: Path, options: argparse.Namespace) -> Sample:
    command = [options.tamp, "compact", "--schema", data / "schema.json", "--table", data / "table.json"]
    command += ["--output", output, "--threads", str(options.threads), "--memory-limit", options.memory_limit]
    return measure([*command, data / "segments"], output)[0]


def run_duckdb(workload: str, data: Path, output: Path, options: argparse.Namespace) -> Sample:
    job = HERE / "duckdb_job.py"
    sample, printed = measure([sys.executable, job, workload, data / "segments", output, str(options.threads)], output)
    return replace(sample, **json.loads(printed))


ENGINES = {"Tamp": run_tamp, "DuckDB": run_duckdb}


def compare(workload: str, options: argparse.Namespace) -> dict[str, Sample]:
    data = options.data / f"{workload}-{options.scale:g}"
    if not (data / "table.json").exists():
        print(f"{workload}: generating {data}", file=sys.stderr)
        in_child(generate, workload, data, options.scale)
    expected = in_child(digest, workload, data / "segments", options.threads)

    samples: dict[str, list[Sample]] = {engine: [] for engine in ENGINES}
    for _ in range(options.repeats):
        for engine, run in ENGINES.items():
            os.sync()
            with tempfile.TemporaryDirectory(dir=options.data) as folder:
                output = Path(folder, "output")
                sample = run(workload, data, output, options)
                if in_child(digest, "concat", output, options.threads) != expected:
                    sys.exit(f"{workload}: the output of {engine} is wrong")
            print(f"{workload}: {engine} took {sample.wall:.2f} s, and its output is right", file=sys.stderr)
            samples[engine].append(sample)
    return {engine: summarize(runs) for engine, runs in samples.items()}


def summarize(runs: list[Sample]) -> Sample:
    return Sample(
        wall=statistics.median(run.wall for run in runs),
        cpu=statistics.median(run.cpu for run in runs),
        peak_bytes=max(run.peak_bytes for run in runs),
        output_bytes=max(run.output_bytes for run in runs),
    )


def table(results: dict[str, dict[str, Sample]]) -> str:
    lines = [["Workload", "Engine", "Wall s", "CPU s", "Peak MiB", "Output MiB", "Wall ratio", "CPU ratio"]]
    lines.append(["---"] * len(lines[0]))
    for workload, engines in results.items():
        peer = engines["DuckDB"]
        for engine, run in engines.items():
            figures = [f"{run.wall:.2f}", f"{run.cpu:.2f}", f"{run.peak_bytes / MIB:.0f}"]
            ratios = [f"{peer.wall / run.wall:.2f}x", f"{peer.cpu / run.cpu:.2f}x"] if run is not peer else ["", ""]
            lines.append([workload, engine, *figures, f"{run.output_bytes / MIB:.1f}", *ratios])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="may be repeated (default: all)")
    parser.add_argument("--tamp", type=Path, default=BUILD / "tamp")
    parser.add_argument("--data", type=Path, default=BUILD / "bench", help="where generated files are kept")
    parser.add_argument("--scale", type=float, default=1.0, help="1 is 10M rows in 200 files")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--memory-limit", default="1G", help="Tamp's; DuckDB has none")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if min(options.threads, options.repeats, options.scale) <= 0:
        parser.error("--threads, --repeats and --scale must be positive")
    if not options.tamp.is_file():
        parser.error(f"{options.tamp} does not exist: build it first")

    # Neither engine may borrow further cores for I/O.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-options.threads :])
    print(table({workload: compare(workload, options) for workload in options.workload or WORKLOADS}))
    print("\nA ratio is DuckDB's time over Tamp's: above 1, Tamp is faster.")


if __name__ == "__main__":
    main()
