"""Runs Tamp and DuckDB in turn on the same files, checks every output, and prints how they compare.

The exit code is 1 if an output is wrong. Speed is reported, and never judged.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import import_files
import measuring
import publish
import stream
import upsert
from measuring import PEER, Digest, Sample, answer, check, parquet_files

BUILD = measuring.HERE.parents[1] / "build"
WORKLOADS = ("concat", "rollup", "rollup-wide", "upsert", "stream", "import", "publish")


def file_jobs(workload: str, data: Path, expected: Digest, options: argparse.Namespace) -> Iterator[tuple[str, Sample]]:
    """One run of each engine from the raw files to compacted ones."""
    tamp = "tamp compact" if workload == "upsert" else "Tamp"
    for engine, run in {tamp: measuring.run_compact, PEER: measuring.run_duckdb}.items():
        os.sync()
        with tempfile.TemporaryDirectory(dir=options.data) as folder:
            output = Path(folder, "output")
            sample = run(workload, data, output, options)
            check(f"{workload}: the output of {engine}", answer("concat", parquet_files(output), options), expected)
            yield engine, measuring.with_output(sample, parquet_files(output))


def compare(workload: str, options: argparse.Namespace, notes: list[str]) -> dict[str, Sample]:
    data = measuring.data_of(workload, options.scale, options)
    samples: dict[str, list[Sample]] = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=options.data) as scratch:
        server = upsert.ServerRuns(data, Path(scratch), options) if workload == "upsert" else None
        expected = server.live if server else answer(workload, parquet_files(data / "segments"), options)
        for number in range(options.repeats):
            runs = [*(server.round(number) if server else []), *file_jobs(workload, data, expected, options)]
            for engine, sample in runs:
                print(f"{workload}: {engine} took {sample.wall:.2f} s, and its output is right", file=sys.stderr)
                samples[engine].append(sample)
    results = {engine: measuring.summarize(runs) for engine, runs in samples.items()}
    if server:
        notes.append(f"upsert: {upsert.describe_load(server.rows, results[upsert.LOAD])}.")
    return results


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", action="append", choices=WORKLOADS, help="may be repeated (default: all)")
    parser.add_argument("--tamp", type=Path, default=BUILD / "tamp")
    parser.add_argument("--data", type=Path, default=BUILD / "bench", help="where generated files are kept")
    parser.add_argument("--scale", type=float, default=1.0, help="1 is 10M rows in 200 files, or 5M Kafka records")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--memory-limit", default="1G", help="Tamp's; DuckDB has none")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--loads", type=int, default=3, help="how many of upsert's repeats also load the table anew")
    parser.add_argument("--distinct-keys", type=int, metavar="N", help="only load N rows, each with a key of its own")
    options = parser.parse_args()
    if min(options.threads, options.repeats, options.scale) <= 0:
        parser.error("--threads, --repeats and --scale must be positive")
    if options.distinct_keys is not None and (options.distinct_keys < 1000 or options.workload):
        parser.error("--distinct-keys is at least 1000, and takes no --workload")
    if not options.tamp.is_file():
        parser.error(f"{options.tamp} does not exist: build it first")
    return options


def main() -> None:
    options = parse_options()
    # Neither engine may borrow further cores for I/O.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-options.threads :])
    if options.distinct_keys:
        print(upsert.load_distinct_keys(options))
        return
    chosen = options.workload or WORKLOADS
    if on_files := [workload for workload in chosen if workload not in ("stream", "import", "publish")]:
        notes = ["A ratio is DuckDB's time over Tamp's: above 1, Tamp is faster."]
        print(measuring.table({workload: compare(workload, options, notes) for workload in on_files}))
        print("", *notes, "", sep="\n")
    if "stream" in chosen:
        print(stream.run(options))
    if "import" in chosen:
        print(import_files.run(options))
    # Last, as it loads a large library into this process.
    if "publish" in chosen:
        print(publish.run(options))


if __name__ == "__main__":
    main()
