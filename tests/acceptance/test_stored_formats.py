"""Data folders that earlier releases wrote open whole.

Each archive under stored/ is the data folder of a `tamp standalone`, and is never changed once it is released.
To add the next format version's, run this file with its path: `python test_stored_formats.py stored/v5.tar.gz`.
"""

import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from api import MERGE, wait_until
from kafka import Kafka, stream_parts
from readers import READERS, published
from servers import Cli, Server, start_standalone
from tables import DAY, Table, column, daily_rollup, event, make_config, make_schema
from versions import KEYED, Versions, keyed_rows, partitioned

MARCH_1 = 1_772_323_200_000
KEYED_FILE = f"page,clicks,latest,ts\nb,100,7,{MARCH_1 + DAY}\n".encode()
ARCHIVES = sorted(Path(__file__).with_name("stored").glob("*.tar.gz"))


def write_upsert_table(server):
    """Compacted and superseded rows, a winning delete, a backup and a staged set, and a checkpoint of all that."""
    task = {"taskTypeConfigsMap": {"UpsertCompactMergeTask": {"bufferTimePeriod": "0d", "tableMaxNumTasks": "2"}}}
    for_ever = dict.fromkeys(["replacedSegmentsRetentionPeriod", "lineageEntryCleanupRetentionPeriod"], "36500d")
    upsert = {"deleteRecordColumn": "revenue"}
    config = make_config("pages", segments=for_ever, upsertConfig=upsert, tableIndexConfig=partitioned(2), task=task)
    table = Table(server, make_schema("pages", **KEYED), config)
    versions = Versions(table)
    table.load(keyed_rows(range(9), 0, MARCH_1))
    versions.replace(
        table.segment_names(), first=keyed_rows(range(6), 1, MARCH_1), second=keyed_rows(range(2), 2, MARCH_1)
    )
    server.api.wait_for_task(server.api.post("/tasks/schedule", tableName=table.name)["UpsertCompactMergeTask"])
    table.load([event(MARCH_1 + 5, "page2", 3), event(MARCH_1 + 5, "page3", revenue=1.0)])
    for version in range(100):
        config["description"] = f"version {version}"
        table.save_config().json()
    versions.stage(table.segment_names(), third=keyed_rows(range(2), 4, MARCH_1))


def write_held_table(server):
    """A deletion vector, a deleted segment with a superseded row, and a hold."""
    config = make_config("visits", segments={"deletedSegmentsRetentionPeriod": "36500d"}, upsertConfig={"mode": "FULL"})
    table = Table(server, make_schema("visits", **KEYED), config)
    [first] = table.load(keyed_rows(range(4), 0, MARCH_1))
    table.load(keyed_rows(range(2), 1, MARCH_1))
    table.load(keyed_rows(range(1), 2, MARCH_1))
    server.api.delete(f"/segments/{table.name}/{first}")
    server.api.put(f"/tables/{table.name}/hold", {"reason": "stored"})
    published(table)


def write_stream_table(server, folder):
    """A position, a halt and a pause. The config then lets go of the broker, so that opening it calls nobody."""
    folder.mkdir()
    kafka = Kafka(folder)
    try:
        topic = kafka.create_topic("clicks")
        kafka.produce(topic, [event(MARCH_1), b"{broken"])
        config = make_config("clicks", **stream_parts(kafka.stream_config(topic)))
        table = Table(server, make_schema("clicks"), config)
        wait_until(lambda: "HALTED" in str(server.api.get(f"/tables/{table.name}/pauseStatus")), "it halts")
        server.api.post(f"/tables/{table.name}/pauseConsumption", comment="stored")
        del config["ingestionConfig"]
        table.save_config().json()
    finally:
        kafka.kill()


def write_parked_table(server):
    """A parked subtask whose input is whole again, a schedule, a paused table and a stopped task type."""
    table = Table(
        server, make_schema("parked"), make_config("parked", daily_rollup() | {"schedule": "0 0 0 1 1 ? 2099"})
    )
    table.load([event(MARCH_1), event(MARCH_1 + 1)])
    [file] = table.files()
    intact = file.read_bytes()
    file.write_bytes(intact[:-9])
    assert server.api.wait_for_task(table.schedule()) == "FAILED"
    file.write_bytes(intact)
    server.api.post("/tables/parked/pauseTasks")
    server.api.put("/tasks/UpsertCompactionTask/stop")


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
    write_upsert_table(server)
    write_stream_table(server, folder / "kafka")
    write_held_table(server)
    server.api.post("/cluster/configs", {"large": "x" * 200_000})
    server.api.post("/tasks/schedule", tableName=table.name, minionInstanceTag="later")
    write_parked_table(server)
    assert server.stop() == 0

    def anonymous(entry):
        if Path(entry.name).name.startswith(("LOG", "OPTIONS", "key-index")):
            return None
        entry.uname = entry.gname = ""
        return entry

    with tarfile.open(archive, "w:gz") as tar:
        tar.add(folder / "data", "data", filter=anonymous)


@pytest.fixture
def data(archive, tmp_path):
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path)
    return tmp_path / "data"


@pytest.fixture
def server(data, tmp_path):
    opened = Server(tmp_path / "log", "standalone", "--data-dir", data, "--tags", "later")
    yield opened
    assert opened.stop() == 0


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_a_stored_folder_opens_and_its_waiting_work_finishes(server):
    api = server.api
    # Not task by task: the one that had finished is old enough to expire at any moment.
    states = f"/tasks/{MERGE}/events_OFFLINE/state"
    wait_until(lambda: set(api.get(states).values()) == {"COMPLETED"}, "the waiting work is done")
    assert api.upload("events_OFFLINE", "b.csv", KEYED_FILE, key="key").json()["rows"] == 1
    segments = api.get("/tables/events_OFFLINE/snapshot")["segments"]
    rows = [row for segment in segments for row in pq.read_table(segment["uri"]).to_pylist()]
    assert [(row["ts"], row["page"], row["clicks"], row["latest"]) for row in rows] == [
        (MARCH_1, "a", 13, 9),
        (MARCH_1 + DAY, "b", 100, 7),
    ]
    assert api.get("/tables/events")["OFFLINE"]["description"] == "version 99"
    assert api.get("/cluster/configs") == {"large": "x" * 200_000}


@pytest.mark.parametrize("archive", ARCHIVES[1:], ids=lambda archive: archive.name)
def test_stored_keys_versions_and_positions_hold(server, kafka, tmp_path):
    api, cli = server.api, Cli(server.url)
    counts = api.get("/tables/pages_OFFLINE/keyCount")
    assert (counts["keyCount"], counts["future"], counts["backup"]) == (5, 2, 9)
    [staged] = [entry for entry in cli.json("table", "versions", "pages") if entry["state"] == "IN_PROGRESS"]
    cli.text("table", "revert", "pages", staged["id"], "--force")
    late = f"page,clicks,ts\npage3,9,{MARCH_1 + 1}\npage4,7,{MARCH_1 + 1}\n"
    api.upload("pages_OFFLINE", "late.csv", late.encode()).json()
    cli.text("export", "pages", "--output", tmp_path / "pages.parquet")
    rows = pq.read_table(tmp_path / "pages.parquet").to_pylist()
    assert sorted((row["page"][-1], row["clicks"]) for row in rows) == list(zip("01245", [2, 2, 3, 7, 1], strict=True))

    kafka.create_topic("clicks")
    api.put("/tables/clicks", make_config("clicks", **stream_parts(kafka.stream_config("clicks"))))
    status = api.get("/tables/clicks/pauseStatus")
    assert (status["pauseFlag"], status["comment"], status["partitions"][0]["nextOffset"]) == (True, "stored", 1)
    api.delete("/tables/clicks")
    kafka.delete_topic("clicks")


@pytest.mark.parametrize("lost", [False, True], ids=["whole", "deep-store-alone"])
@pytest.mark.parametrize("archive", ARCHIVES[2:], ids=lambda archive: archive.name)
def test_stored_logs_holds_and_deleted_rows_hold(data, lost, request):
    [location] = data.glob("deep-store/visits_OFFLINE-*")

    def assert_read(clicks):
        for reader in READERS:
            assert sorted((row["page"], row["clicks"]) for row in reader.rows(location)) == list(clicks.items())

    assert_read({"page0": 2, "page1": 1})
    if lost:
        shutil.rmtree(data / "metastore")
    server = request.getfixturevalue("server")
    api, cli = server.api, Cli(server.url)
    if lost:
        cli.text("restore", "--all")
    assert api.get("/tables/pages_OFFLINE/keyCount")["backup"] == 9
    assert api.get("/tables/visits/hold")["reason"] == "stored"
    assert cli.text("table", "history", "visits").count("LOAD") == 3

    assert cli.json("table", "undelete", "visits", "--since", "2000-01-01")["rows"] == 2
    wait_until(lambda: api.metrics()['tamp_publish_lag_commits{table="visits_OFFLINE"}'] == 0, "it is published")
    assert_read({"page0": 2, "page1": 1, "page2": 0, "page3": 0})


@pytest.mark.parametrize("archive", ARCHIVES[3:], ids=lambda archive: archive.name)
def test_stored_controls_and_parked_work_hold(server):
    api = server.api
    assert api.get("/tasks/UpsertCompactionTask/state") == "STOPPED"
    status = api.get("/tables/parked/taskStatus")["parked_OFFLINE"]
    assert (status["paused"], status["parkedSubtasks"]) == (True, 1)
    [task] = api.get(f"/tasks/{MERGE}/parked_OFFLINE/state")
    api.post("/tasks/retry")
    api.post("/tables/parked/resumeTasks")
    api.put(f"/instances/{api.get('/instances')['instances'][0]}/updateTags", tags="minion_untagged")
    assert api.wait_for_task(task) == "COMPLETED"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_archive(sys.argv[1], Path(scratch))
