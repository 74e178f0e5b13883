"""Outside readers that poll a table while it is upserted, compacted, expired and swept."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from api import wait_until
from readers import READERS, ReadError, S3Access, assert_readers_agree, published
from tables import Table, column, days_ago, event, make_config, make_schema

MIN_GRACE = "controller.sweeper.minGracePeriod"
GRACE_SECONDS = 3
COMPACTION = "UpsertCompactionTask"
KEYS = [f"key{number}" for number in range(60)]
KINDS = ("segment", "deletion_vector", "delta_log", "history")


def make_table(host, name):
    schema = make_schema(name, dimensionFieldSpecs=[column("page", "STRING")], primaryKeyColumns=["page"])
    periods = ("replacedSegmentsRetentionPeriod", "deletedSegmentsRetentionPeriod", "logRetentionPeriod")
    segments = dict.fromkeys(periods, "0s") | {"retentionTimeUnit": "DAYS", "retentionTimeValue": "10"}
    compaction = {"bufferTimePeriod": "0d", "invalidRecordsThresholdCount": "1", "schedule": "* * * * * ?"}
    parts = {"upsertConfig": {"mode": "FULL"}, "task": {"taskTypeConfigsMap": {COMPACTION: compaction}}}
    return Table(host, schema, make_config(name, segments=segments, **parts))


def write(table, done):
    """Returns the latest value of each key."""
    rng = random.Random(1)
    latest = dict.fromkeys(KEYS, 0)
    turn = 0
    while not done.is_set():
        turn += 1
        keys = rng.sample(KEYS, 8)
        table.load([event(days_ago(2) + turn, page=key, clicks=turn) for key in keys])
        latest |= dict.fromkeys(keys, turn)
        if turn % 5 == 0:
            table.load([event(days_ago(20), page=f"expired{turn}")])
            table.api.post("/periodictask/run", taskname="RetentionManager", tableName=table.name)
    return latest


def poll(reader, location, s3, reads, done):
    while not done.is_set():
        began = time.monotonic()
        try:
            pages = [row["page"] for row in reader.rows(location, s3=s3)]
        except ReadError:
            # The grace is all the time that a reader is promised. S3 gives a file's time to the second.
            if time.monotonic() - began < GRACE_SECONDS - 1:
                raise
            continue
        assert len(pages) == len(set(pages))
        assert set(pages) >= set(KEYS)
        reads[reader] += 1


@pytest.fixture(params=["local", "s3"])
def store(request):
    """A cluster, and how readers reach its deep store."""
    host, access = request.getfixturevalue("s3_cluster" if request.param == "s3" else "cluster"), None
    if request.param == "s3":
        minio = request.getfixturevalue("minio")
        access = S3Access(minio.endpoint, minio.access_key, minio.secret_key, minio.region)
    host.api.post("/cluster/configs", {MIN_GRACE: f"{GRACE_SECONDS}s"})
    yield host, access
    host.api.delete(f"/cluster/configs/{MIN_GRACE}")


def test_a_polling_reader_meets_no_missing_file_and_no_duplicate_key(store, table_name):
    host, s3 = store
    table = make_table(host, table_name)
    table.load([event(days_ago(2), page=key, clicks=0) for key in KEYS])
    location = published(table)["location"]
    reads = dict.fromkeys(READERS, 0)
    done = threading.Event()

    def all_has_happened():
        metrics = host.api.metrics()
        names = [f'tamp_swept_files_total{{kind="{kind}",table="{table.name}"}}' for kind in KINDS]
        names.append(f'tamp_segments_expired_total{{table="{table.name}"}}')
        names.append(
            f'tamp_subtasks_finished_total{{outcome="completed",table="{table.name}",task_type="{COMPACTION}"}}'
        )
        return all(metrics.get(name, 0) > 0 for name in names) and min(reads.values()) >= 10

    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(write, table, done)]
        jobs += [pool.submit(poll, reader, location, s3, reads, done) for reader in READERS]
        try:
            wait_until(lambda: any(job.done() for job in jobs) or all_has_happened(), "each kind is swept", timeout=300)
        finally:
            done.set()
        latest, *_ = [job.result() for job in jobs]

    # A hold keeps the files of whichever version the readers are given, however slow they are.
    host.api.put(f"/tables/{table.name}/hold")
    rows = assert_readers_agree(table, s3=s3, env=getattr(host, "env", None))
    assert {row["page"]: row["clicks"] for row in rows if row["page"] in latest} == latest
    host.api.delete(f"/tables/{table.name}/hold")
    host.api.delete(f"/tables/{table.name}", ignoreActiveTasks="true")
