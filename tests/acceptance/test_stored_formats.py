"""Data folders that earlier releases wrote open whole.

Each archive under stored/ is the data folder of a `tamp standalone`, and is never changed once it is released.
To add the next format version's, run this file with its path: `python test_stored_formats.py stored/v2.tar.gz`.
"""

import sys
import tarfile
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from api import MERGE, wait_until
from servers import Server, start_standalone
from tables import DAY, Table, column, daily_rollup, make_config, make_schema

MARCH_1 = 1_772_323_200_000
KEYED_FILE = f"page,clicks,latest,ts\nb,100,7,{MARCH_1 + DAY}\n".encode()
ARCHIVES = sorted(Path(__file__).with_name("stored").glob("*.tar.gz"))


def write_archive(archive, folder):
    """A checkpoint and a log, a record kept by reference, merged and removed segments, and a waiting subtask."""
    server = start_standalone(folder)
    schema = make_schema("events", metricFieldSpecs=[column("clicks", "LONG"), column("latest", "INT")])
    partitions = {"columnPartitionMap": {"page": {"functionName": "Murmur", "numPartitions": 2}}}
    merge = daily_rollup() | {"latest.aggregationType": "lastWithTime"}
    config = make_config("events", merge, tableIndexConfig={"segmentPartitionConfig": partitions})
    table = Table(server, schema, config)
    table.upload("a.csv", f"page,clicks,latest,ts\na,1,9,{MARCH_1 + 9}\na,2,5,{MARCH_1 + 5}\n".encode()).json()
    table.merge()
    for version in range(100):
        config["description"] = f"version {version}"
        table.save_config().json()
    wait_until(lambda: list(folder.rglob("checkpoints/*.json")), "there is a checkpoint")
    table.upload("b.csv", KEYED_FILE, key="key").json()
    table.upload("late.csv", f"page,clicks,latest,ts\na,10,7,{MARCH_1 + 7}\n".encode()).json()
    server.api.post("/cluster/configs", {"large": "x" * 200_000})
    server.api.post("/tasks/schedule", minionInstanceTag="later")
    assert server.stop() == 0

    def anonymous(entry):
        if Path(entry.name).name.startswith(("LOG", "OPTIONS")):
            return None
        entry.uname = entry.gname = ""
        return entry

    with tarfile.open(archive, "w:gz") as tar:
        tar.add(folder / "data", "data", filter=anonymous)


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_a_stored_folder_opens_and_its_waiting_work_finishes(archive, tmp_path):
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path)
    server = Server(tmp_path / "log", "standalone", "--data-dir", tmp_path / "data", "--tags", "later")
    api = server.api
    try:
        assert {api.wait_for_task(task) for task in api.get(f"/tasks/{MERGE}/tasks")} == {"COMPLETED"}
        assert api.upload("events_OFFLINE", "b.csv", KEYED_FILE, key="key").json()["rows"] == 1
        segments = api.get("/tables/events_OFFLINE/snapshot")["segments"]
        rows = [row for segment in segments for row in pq.read_table(segment["uri"]).to_pylist()]
        assert [(row["ts"], row["page"], row["clicks"], row["latest"]) for row in rows] == [
            (MARCH_1, "a", 13, 9),
            (MARCH_1 + DAY, "b", 100, 7),
        ]
        assert api.get("/tables/events")["OFFLINE"]["description"] == "version 99"
        assert api.get("/cluster/configs") == {"large": "x" * 200_000}
    finally:
        assert server.stop() == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_archive(sys.argv[1], Path(scratch))
