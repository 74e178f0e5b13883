"""A merge as a cluster task."""

import argparse
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from measuring import Digest, Sample, answer, check
from standalone import standalone


class ServerRuns:
    """Loads the files once. Each round merges a copy of that data folder."""

    def __init__(self, data: Path, scratch: Path, options: argparse.Namespace, expected: Digest) -> None:
        self.options, self.expected = options, expected
        self.data_dir, self.loaded = scratch / "server", scratch / "loaded"
        self.table = json.loads((data / "table.json").read_text())["tableName"] + "_OFFLINE"
        with standalone(self.loaded, options, table=self.table) as server:
            server.load(data)

    def round(self, _number: int) -> Iterator[tuple[str, Sample]]:
        shutil.copytree(self.loaded, self.data_dir)
        # With one slot, the task has about the memory that `tamp compact` has.
        with standalone(self.data_dir, self.options, ["--slots", "1"], self.table) as server:
            sample = server.compact("MergeRollupTask")
            check(f"{self.table}: the merged table", answer("concat", server.files(), self.options), self.expected)
        shutil.rmtree(self.data_dir)
        yield "Tamp, task", sample
