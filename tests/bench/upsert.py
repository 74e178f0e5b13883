"""The parts of the upsert workload that need a server."""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import MIB, Digest, Sample, answer, check, data_of, parquet_files
from standalone import TABLE, Standalone, standalone

LOAD, COMPACTION = "Tamp, load", "Tamp, task"


class ServerRuns:
    """Keeps a copy of the first loaded data folder under `scratch`, so that a compaction alone needs no new load."""

    def __init__(self, data: Path, scratch: Path, options: argparse.Namespace, live: Digest) -> None:
        self.data, self.scratch, self.options = data, scratch, options
        self.data_dir, self.loaded = scratch / "server", scratch / "loaded"
        inputs = parquet_files(data / "segments")
        self.live = live
        self.valid = answer("upsert-with-deletes", inputs, options)
        self.rows = 0

    def round(self, number: int) -> Iterator[tuple[str, Sample]]:
        if number == 0:
            with standalone(self.data_dir, self.options) as server:
                yield LOAD, self.load(server)
                export = self.scratch / "export.parquet"
                server.client("export", TABLE, "--output", export)
                check("upsert: the loaded table", answer("concat", [export], self.options), self.live)
            self.data_dir.rename(self.loaded)

        elif number < self.options.loads:
            with standalone(self.data_dir, self.options) as server:
                yield LOAD, self.load(server)
            shutil.rmtree(self.data_dir)

        shutil.copytree(self.loaded, self.data_dir)
        with standalone(self.data_dir, self.options) as server:
            yield COMPACTION, self.compact(server)
        shutil.rmtree(self.data_dir)

    def load(self, server: Standalone) -> Sample:
        sample, self.rows = server.load(self.data)
        check("upsert: the key count after the load", server.key_count(), self.live[0])
        return sample

    def compact(self, server: Standalone) -> Sample:
        sample = server.compact()
        # A winning delete stays stored, so that an older row cannot revive its key.
        check("upsert: the compacted table", answer("concat", server.files(), self.options), self.valid)
        check("upsert: the key count after the compaction", server.key_count(), self.live[0])
        return sample


def describe_load(rows: int, load: Sample) -> str:
    return f"{rows:,} rows were loaded and indexed in {load.wall:.1f} s: {rows / load.wall:,.0f} rows/s"


def load_distinct_keys(options: argparse.Namespace) -> str:
    data = data_of("distinct-keys", options.distinct_keys / 10_000_000, options)
    with tempfile.TemporaryDirectory(dir=options.data) as folder, standalone(Path(folder, "server"), options) as server:
        sample, rows = server.load(data)
        keys = server.key_count()
    check("the key count", keys, options.distinct_keys)
    memory = f"{sample.peak_bytes / MIB:.0f} MiB under --memory-limit {options.memory_limit}"
    return f"{describe_load(rows, sample)}.\nThe key count is {keys:,}, and the server peaked at {memory}."
