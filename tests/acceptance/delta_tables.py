"""Tables as Delta readers meet them, on local disk or on MinIO."""

import json
import shutil
from pathlib import Path

from pyarrow import fs

from api import wait_until
from readers import READERS, assert_readers_agree, published
from tables import Table, column, days_ago, make_config, make_schema

COMPACTION = "UpsertCompactionTask"
COMMITS_PER_CHECKPOINT = 10
OLD = days_ago(20)

# The arguments of DeltaTable for a table of `id`, `n`, `gone` and `ts`.
KEYED_SCHEMA = {
    "dimensionFieldSpecs": [column("id", "INT"), column("gone", "BOOLEAN")],
    "metricFieldSpecs": [column("n", "LONG")],
    "primaryKeyColumns": ["id"],
}
UPSERT = {
    "schema": KEYED_SCHEMA,
    "upsertConfig": {"mode": "FULL", "deleteRecordColumn": "gone"},
    "task": {"taskTypeConfigsMap": {COMPACTION: {"bufferTimePeriod": "0d", "invalidRecordsThresholdCount": "1"}}},
}


def changes(keys, n, gone=False):
    """Rows of KEYED_SCHEMA. A higher `n` wins."""
    return [{"id": key, "n": n, "gone": gone, "ts": OLD + n} for key in keys]


def values(rows, name):
    return sorted(row[name] for row in rows)


class DeltaTable(Table):
    """`minio` holds the deep store, if given. `schema` goes to make_schema, and the rest to make_config."""

    def __init__(self, host, name, minio=None, schema=None, **config):
        super().__init__(host, make_schema(name, **(schema or {})), make_config(name, **config))
        self.minio = minio
        self.location = self.snapshot()["location"]

    def version(self):
        return published(self)["version"]

    def agreed_rows(self, version=None):
        return assert_readers_agree(self, version, self.minio, self.minio and self.minio.env)

    def run(self, task_type):
        task = self.api.post("/tasks/schedule", taskType=task_type, tableName=self.name)[task_type]
        assert self.api.wait_for_task(task) == "COMPLETED", self.api.subtasks(task)

    def save_schema(self, **query):
        return self.api.put(f"/schemas/{self.raw_name}", self.schema, **query)

    def log_file(self, name):
        """None if it is not there."""
        files = self.minio.files if self.minio else fs.LocalFileSystem()
        try:
            with files.open_input_file(f"{self.location.removeprefix('s3://')}/_delta_log/{name}") as file:
                return file.read().decode()
        except FileNotFoundError:
            return None

    def actions(self, *kinds, since=0):
        """The fields of the actions of these kinds, in the versions from `since` on."""
        entries = (self.log_file(f"{version:020}.json") for version in range(since, self.version() + 1))
        actions = [json.loads(line) for entry in entries for line in entry.split("\n") if line]
        return [action[kind] for action in actions for kind in kinds if kind in action]

    def last_checkpoint(self):
        text = self.log_file("_last_checkpoint")
        return json.loads(text)["version"] if text else -1

    def checkpoint(self):
        """Makes commits that change no row, until a checkpoint holds the present rows. Returns its version."""
        present = self.version()

        def commit():
            self.config["description"] = f"after version {self.version()}"
            self.save_config().json()

        for _ in range(COMMITS_PER_CHECKPOINT - present % COMMITS_PER_CHECKPOINT):
            commit()
        # One that falls due while another is being written waits for the next commit.
        wait_until(lambda: self.last_checkpoint() >= present or commit(), "there is a checkpoint")
        self.version()
        return self.last_checkpoint()

    def copy_from_checkpoint(self, folder):
        """A copy whose log begins at a checkpoint of the present rows."""
        version = self.checkpoint()
        shutil.copytree(self.location, folder, ignore=shutil.ignore_patterns("_tamp", ".*", "_last_checkpoint"))
        for file in Path(folder, "_delta_log").glob("0*"):
            if int(file.name[:20]) < version:
                file.unlink()
        return folder


def assert_all_read(location, rows, **options):
    for reader in READERS:
        assert reader.rows(location, **options) == rows, f"{reader} with {options}"
