"""Does one job in one peer, and prints the time that the job alone took, without Python's start or any import.

Usage: peer.py ENGINE JOB INPUT_FOLDER OUTPUT_FOLDER THREADS
"""

import importlib
import json
import os
import sys
import time
from pathlib import Path

from measuring import parquet_files


def main(engine: str, job: str, inputs: str, output: str, threads: str) -> None:
    os.environ["POLARS_MAX_THREADS"] = threads
    Path(output).mkdir()
    module = importlib.import_module(f"{engine.lower()}_job")
    run = module.prepare(job, parquet_files(Path(inputs)), Path(output), int(threads))
    wall, cpu = time.perf_counter(), time.process_time()
    run()
    print(json.dumps({"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}))


if __name__ == "__main__":
    main(*sys.argv[1:])
