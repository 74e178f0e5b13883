"""Runs Tamp and its peers in turn on the same files, checks every output, and prints how they compare.

The exit code is 1 if an output is wrong. Speed is reported, and never judged.
"""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import import_files
import measuring
import merge_task
import publish
import scaling
import stream
import upsert
from measuring import PEERS, Sample, answer, parquet_files

BUILD = measuring.HERE.parents[1] / "build"
# Each workload on files, with the peers' job for it. The first five run against all peers, and the rest against DuckDB.
JOBS = {
    "concat": "concat",
    "concat-copy": "concat",
    "rollup": "rollup",
    "rollup-wide": "rollup-wide",
    "upsert": "upsert",
    "nulls": "rollup",
    "multi-value": "rollup",
    "long-strings": "rollup",
    "sorted": "sort",
    "60-columns": "concat",
    "tiny-files": "concat",
}
AGAINST_ALL = list(JOBS)[:5]
# Last comes the one that loads a large library into this process.
REPORTS = {
    "limits": scaling.limits,
    "scans": scaling.scans,
    "stream": stream.run,
    "import": import_files.run,
    "publish": publish.run,
}


def run_unchecked(data: Path, output: Path, options: argparse.Namespace) -> Sample:
    job = measuring.with_merge_keys(data, output.parent / "job", {"checkCopiedFiles": "false"})
    return measuring.run_compact(job, output, options, inputs=data / "segments")


def run_plain_copy(data: Path, output: Path) -> Sample:
    """What the disk alone takes for these bytes."""
    script = 'cp -r --reflink=never "$0" "$1" && sync --file-system "$1"'
    return measuring.measure(["sh", "-c", script, data / "segments", output])[0]


def compare(workload: str, options: argparse.Namespace, notes: list[str]) -> dict[str, Sample]:
    data, job = measuring.data_of(workload, options.scale, options), JOBS[workload]
    runs: dict[str, Callable[[Path], Sample]] = {"tamp compact": partial(measuring.run_compact, data, options=options)}
    if workload == "concat-copy":
        runs["tamp compact, unchecked"] = partial(run_unchecked, data, options=options)
        runs["cp and sync"] = partial(run_plain_copy, data)
    for peer in PEERS if workload in AGAINST_ALL else PEERS[:1]:
        runs[peer] = partial(measuring.run_peer, peer, job, data, options=options)
    expected = answer(job, parquet_files(data / "segments"), options)
    samples: dict[str, list[Sample]] = defaultdict(list)
    with tempfile.TemporaryDirectory(dir=options.data) as scratch:
        server = None
        if workload in AGAINST_ALL and options.loads > 0:
            kind = upsert.ServerRuns if workload == "upsert" else merge_task.ServerRuns
            server = kind(data, Path(scratch), options, expected)
        for number in range(options.repeats):
            for engine, sample in server.round(number) if server else []:
                samples[engine].append(sample)
            for engine, run in runs.items():
                samples[engine].append(measuring.checked(f"{workload}: {engine}", run, expected, options))
    results = {engine: measuring.summarize(each) for engine, each in samples.items()}
    if isinstance(server, upsert.ServerRuns):
        notes.append(f"upsert: {upsert.describe_load(server.rows, results[upsert.LOAD])}.")
    return results


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", action="append", choices=[*JOBS, *REPORTS], help="may be repeated (default: all)")
    parser.add_argument("--tamp", type=Path, default=BUILD / "tamp")
    parser.add_argument("--data", type=Path, default=BUILD / "bench", help="where generated files are kept")
    parser.add_argument("--scale", type=float, default=1.0, help="1 is 10M rows in 200 files, or 5M Kafka records")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--memory-limit", default="1G", help="Tamp's; the peers have none")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--loads", type=int, default=1, help="how often upsert is loaded; 0 runs no cluster task")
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
    chosen = options.workload or [*JOBS, *REPORTS]
    if on_files := [workload for workload in chosen if workload in JOBS]:
        notes = ["A ratio is the fastest peer's time over Tamp's: above 1, Tamp is faster."]
        print(measuring.table({workload: compare(workload, options, notes) for workload in on_files}))
        print("", *notes, "", sep="\n", flush=True)
    for name, report in REPORTS.items():
        if name in chosen:
            print(report(options), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
