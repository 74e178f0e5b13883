"""Times the same merge with the deep store on local disk and on a MinIO on loopback, and counts its requests."""

import argparse
import json
import os
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

from measuring import HERE, MIB, Sample, answer, check, data_of, markdown, parquet_files, summarize
from services import minio
from standalone import NO_PROXY, Standalone, standalone

ROOT = HERE.parents[1]
TASK = "MergeRollupTask"


def requests_served(endpoint: str) -> Counter[str]:
    with NO_PROXY.open(f"{endpoint}/minio/metrics/v3/api/requests") as reply:
        samples = re.findall(r'^minio_api_requests_total{name="(\w+)".* (\S+)$', reply.read().decode(), re.M)
    return Counter({name: int(float(count)) for name, count in samples})


def merge(server: Standalone) -> Sample:
    started, before = time.perf_counter(), server.cpu_seconds()
    task = server.call(f"/tasks/schedule?taskType={TASK}", "POST")[TASK]
    server.wait_for(lambda: server.has_completed(task))
    return Sample(time.perf_counter() - started, server.cpu_seconds() - before, server.peak_bytes())


def run(data: Path, scratch: Path, endpoint: str, options: argparse.Namespace) -> tuple[Sample, Counter[str]]:
    table = json.loads((data / "table.json").read_text())["tableName"]
    with standalone(scratch / "server", options) as server:
        server.client("table", "create", "--schema", data / "schema.json", "--table", data / "table.json")
        server.client("load", table, data / "segments")
        os.sync()
        before = requests_served(endpoint)
        sample = merge(server)
        requests = requests_served(endpoint) - before
        server.client("export", table, "--output", scratch / "export.parquet")
    expected = answer(options.workload, parquet_files(data / "segments"), options)
    check("the merged table", answer("concat", [scratch / "export.parquet"], options), expected)
    return sample, requests


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", choices=["concat", "rollup"], default="concat")
    parser.add_argument("--tamp", type=Path, default=ROOT / "build" / "tamp")
    parser.add_argument("--data", type=Path, default=ROOT / "build" / "bench", help="where generated files are kept")
    parser.add_argument("--scale", type=float, default=1.0, help="1 is 10M rows in 200 files")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--memory-limit", default="1G")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    data = data_of(options.workload, options.scale, options)

    samples: dict[str, list[Sample]] = {"Local disk": [], "MinIO": []}
    with tempfile.TemporaryDirectory(dir=options.data) as folder, minio(Path(folder) / "minio") as endpoint:
        for number in range(options.repeats):
            for store, uri in (("MinIO", f"s3://bench/{number}"), ("Local disk", "")):
                os.environ["TAMP_DEEP_STORE"] = uri
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    sample, served = run(data, Path(scratch), endpoint, options)
                samples[store].append(sample)
                if uri:
                    requests = served
    rows = [["Deep store", "Wall s", "Tamp's CPU s", "Peak MiB"]]
    for store, runs in samples.items():
        median = summarize(runs)
        rows.append([store, f"{median.wall:.2f}", f"{median.cpu:.2f}", f"{median.peak_bytes / MIB:.0f}"])
    print(markdown(rows))
    print(f"\n{requests.total()} requests:", ", ".join(f"{count} {name}" for name, count in requests.most_common()))


if __name__ == "__main__":
    main()
