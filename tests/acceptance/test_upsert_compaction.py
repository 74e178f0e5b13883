"""UpsertCompactionTask and UpsertCompactMergeTask shed rows, and change nothing that a reader sees."""

import random
import shutil
import signal
import time
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from api import wait_until
from servers import Cluster, run_tamp, start_standalone
from tables import Table, assert_same_rows, column, days_ago, make_config, make_schema

COMPACTION = "UpsertCompactionTask"
MERGE = "UpsertCompactMergeTask"
ANY_INVALID_ROW = {"bufferTimePeriod": "0d", "invalidRecordsThresholdCount": "1"}
ALL_AT_ONCE = {"bufferTimePeriod": "0d", "maxNumSegmentsPerTask": "100", "tableMaxNumTasks": "0"}
PARTITIONED = {
    "segmentPartitionConfig": {"columnPartitionMap": {"id": {"functionName": "Murmur", "numPartitions": 3}}},
}
OLD = days_ago(20)

# `arrival` numbers the rows as they are loaded, so the later one wins a tie.
VALID = "FROM inputs QUALIFY row_number() OVER (PARTITION BY id ORDER BY ts DESC, arrival DESC) = 1"
LIVE = f"FROM ({VALID}) WHERE NOT gone"


def documents(name, tasks, **config):
    dimensions = [column("id", "STRING"), column("gone", "BOOLEAN"), column("tags", "STRING", singleValueField=False)]
    metrics = [column("arrival", "LONG")]
    schema = make_schema(name, dimensionFieldSpecs=dimensions, metricFieldSpecs=metrics, primaryKeyColumns=["id"])
    parts = {"upsertConfig": {"mode": "FULL", "deleteRecordColumn": "gone"}, "task": {"taskTypeConfigsMap": tasks}}
    return schema, make_config(name, **parts | config)


class Orders(Table):
    def __init__(self, host, name, tasks, folder, **config):
        super().__init__(host, *documents(name, tasks, **config))
        self.export = folder / "export.parquet"
        self.arrivals = 0

    def write(self, changes):
        """Loads one file of (key, time, whether it is a delete), and returns the name of its first segment."""
        rows = [
            {"id": f"k{key}", "ts": ts, "gone": gone, "tags": ["a", "b"][: key % 3], "arrival": self.arrivals + row}
            for row, (key, ts, gone) in enumerate(changes)
        ]
        self.arrivals += len(rows)
        return self.load(rows)[0]

    def put(self, keys, ts, gone=False):
        return self.write([(key, ts, gone) for key in keys])

    def schedule_type(self, task_type):
        reply = self.api.post("/tasks/schedule", taskType=task_type, tableName=self.name)
        assert reply["generationErrors"] == reply["schedulingErrors"] == ""
        return reply[task_type]

    def run(self, task_type):
        """Runs it until nothing is left to do, and returns how many tasks that took."""
        tasks = 0
        while task := self.schedule_type(task_type):
            assert self.api.wait_for_task(task) == "COMPLETED", self.api.subtasks(task)
            tasks += 1
            assert tasks < 20, "it does not converge"
        return tasks

    def dry_run(self, task_type):
        """The inputs of each subtask, the spent segments, and the reason for each other segment."""
        plan = self.api.get(f"/tables/{self.name}/plan", taskType=task_type)
        return (
            [subtask["segments"] for subtask in plan["subtasks"]],
            [spent["segment"] for spent in plan["spent"]],
            {skip["segment"]: skip["reason"] for skip in plan["skipped"]},
        )

    def key_count(self):
        return self.api.get(f"/tables/{self.name}/keyCount")["keyCount"]

    def assert_shows(self, query=LIVE):
        self.export.unlink(missing_ok=True)
        result = run_tamp("export", self.name, "--controller", self.api.url, "--output", self.export)
        assert result.returncode == 0, result.stderr
        assert_same_rows([self.export], query, pa.concat_tables(self.loaded))
        assert self.key_count() == pq.read_metadata(self.export).num_rows


@pytest.fixture
def orders(cluster, table_name, tmp_path):
    """Makes an upsert table in the shared cluster."""
    yield lambda tasks, **config: Orders(cluster, table_name, tasks, tmp_path, **config)
    cluster.api.request("DELETE", f"/tables/{table_name}")


@pytest.fixture
def restartable(tmp_path):
    """A standalone whose `restart` kills it, and starts another without what its minion had on disk."""
    host = SimpleNamespace()

    def start():
        host.server = start_standalone(tmp_path)
        host.api = host.server.api

    def restart():
        host.server.stop(signal.SIGKILL)
        shutil.rmtree(tmp_path / "data" / "work")
        start()

    host.restart = restart
    start()
    yield host
    assert host.server.stop() == 0, host.server.log()


@pytest.mark.parametrize(("table_type", "index"), [("OFFLINE", PARTITIONED), ("REALTIME", {})], ids=["3", "1"])
@pytest.mark.parametrize(("task_type", "block"), [(COMPACTION, ANY_INVALID_ROW), (MERGE, ALL_AT_ONCE)], ids=["c", "m"])
def test_only_valid_rows_stay_in_their_order_and_later_loads_still_supersede_them(
    orders, table_type, index, task_type, block
):
    table = orders({task_type: block}, tableType=table_type, tableIndexConfig=index)
    rng = random.Random(1)
    for start in (OLD, OLD + 10):
        for _ in range(3):
            table.write([(rng.randrange(300), start + rng.randrange(20), rng.random() < 0.1) for _ in range(200)])
        table.assert_shows()

        assert table.run(task_type) == 1

        table.assert_holds(VALID)
        table.assert_shows()
        for file in table.files():
            arrivals = pq.read_table(file)["arrival"].to_pylist()
            assert arrivals == sorted(arrivals)
    if task_type == MERGE:
        assert len(table.segments()) == (3 if index else 1)


@pytest.mark.parametrize(("task_type", "block"), [(COMPACTION, ANY_INVALID_ROW), (MERGE, ALL_AT_ONCE)], ids=["c", "m"])
def test_a_wholly_superseded_segment_goes_with_no_task(orders, task_type, block):
    table = orders({task_type: block})
    spent = table.put(range(10), OLD)
    newer = table.put(range(10), OLD + 1)
    assert table.dry_run(task_type) == ([], [spent], {newer: "BELOW_THRESHOLD"})
    assert table.segment_names() == {spent, newer}

    assert table.run(task_type) == 0

    assert table.segment_names() == {newer}
    table.assert_shows()


def test_the_dry_run_gives_a_reason_for_every_segment(orders):
    nobody = {"minionInstanceTag": "nobody", "bufferTimePeriod": "1d"}
    table = orders(
        {
            COMPACTION: nobody | {"invalidRecordsThresholdPercent": "50", "tableMaxNumTasks": "1"},
            MERGE: nobody | {"retentionExpiryBufferPeriod": "15d"},
        },
        segments={"retentionTimeUnit": "DAYS", "retentionTimeValue": "30"},
    )
    expiring = table.put(range(10), OLD)
    worst, half, fresh = (table.put(range(first, first + 10), days_ago(5)) for first in (10, 20, 30))
    young = table.put([*range(10, 19), *range(20, 25)], int(time.time() * 1000))
    below, waits = "BELOW_THRESHOLD", {young: "WITHIN_BUFFER"}
    assert table.dry_run(COMPACTION) == ([[worst]], [], {expiring: below, half: "LATER_RUN", fresh: below} | waits)
    assert table.dry_run(MERGE) == ([[worst, half, fresh]], [], {expiring: "NEAR_RETENTION"} | waits)

    assert table.schedule_type(COMPACTION)

    waits[worst] = "CLAIMED"
    assert table.dry_run(COMPACTION) == ([], [], dict.fromkeys([expiring, half, fresh], "TABLE_BUSY") | waits)
    assert table.dry_run(MERGE) == ([[half, fresh]], [], {expiring: "NEAR_RETENTION"} | waits)


@pytest.mark.parametrize(
    ("tasks", "config", "cause"),
    [
        ({COMPACTION: {}}, {}, "invalidRecordsThresholdPercent"),
        ({MERGE: {"outputSegmentMaxSize": "big"}}, {}, "outputSegmentMaxSize"),
        ({MERGE: {}}, {"upsertConfig": None}, "upsertConfig"),
    ],
)
def test_a_bad_block_is_refused_by_name(api, table_name, tasks, config, cause):
    schema, table_config = documents(table_name, tasks, **config)
    api.post("/schemas", schema)
    api.request("POST", "/tables", table_config).assert_error(400, *tasks, cause)


def test_a_with_delete_type_drops_winning_deletes_and_their_keys_count_as_new(orders):
    table = orders({COMPACTION: ANY_INVALID_ROW | {"validDocIdsType": "snapshot_with_delete"}})
    table.put(range(10), OLD)
    table.put([0, 1], OLD + 2, gone=True)
    table.write([(2, OLD + 2, True), (10, OLD + 2, False)])

    table.run(COMPACTION)

    table.assert_holds(LIVE)
    table.assert_shows()
    table.put([0, 2], OLD + 1)
    table.assert_shows(VALID.replace("FROM inputs", "FROM inputs WHERE NOT gone AND id != 'k1'"))


@pytest.mark.parametrize("ids_type", ["snapshot", "snapshot_with_delete"])
def test_compacting_the_segment_of_a_delete_alone_does_not_revive_its_key(restartable, tmp_path, ids_type):
    block = {"bufferTimePeriod": "0d", "invalidRecordsThresholdPercent": "50", "validDocIdsType": ids_type}
    table = Orders(restartable, "orders", {COMPACTION: block}, tmp_path)
    first = table.put(range(100), OLD)
    second = table.write([(7, OLD + 1, True), (7, OLD + 2, True)])

    table.run(COMPACTION)
    restartable.restart()

    assert table.segment_names() & {first, second} == {first}
    table.assert_shows()
    assert table.key_count() == 99
    # A load makes the new minion build its index. Only a delete that is still stored holds off an older row.
    table.put([7 if ids_type == "snapshot" else 8], OLD)
    table.assert_shows()
    assert table.key_count() == 99


def test_a_tie_has_the_same_winner_through_a_merge_a_new_minion_and_a_clean_up(restartable, tmp_path):
    restartable.api.post("/cluster/configs", {"controller.sweeper.minGracePeriod": "1s"})
    segments = {"replacedSegmentsRetentionPeriod": "0d"}
    table = Orders(restartable, "orders", {MERGE: ALL_AT_ONCE}, tmp_path, segments=segments)
    table.put([1, 7], OLD)
    table.put([7, 2], OLD)
    inputs = table.files()
    table.assert_shows()

    table.run(MERGE)
    table.assert_shows()
    restartable.restart()
    table.put([7], OLD - 1)
    table.assert_shows()
    table.run(MERGE)
    wait_until(lambda: table.api.run_retention() or not any(file.exists() for file in inputs), "the inputs are gone")

    table.assert_shows()
    assert table.rows("id", "arrival") == [("k1", 0), ("k2", 3), ("k7", 2)]


@pytest.fixture
def patient_cluster(zookeeper, tmp_path_factory):
    """A controller and a minion, with sessions that outlast a frozen process."""
    own = Cluster(zookeeper, tmp_path_factory.mktemp("cluster"), session_timeout="40s")
    own.start_controller()
    own.start_minion()
    yield own
    assert not any(own.stop()), f"a server did not stop cleanly: see {own.folder}"


def test_writers_do_not_starve_a_slow_compaction(patient_cluster, tmp_path):
    table = Orders(patient_cluster, "orders", {MERGE: ALL_AT_ONCE | {"minionInstanceTag": "slow"}}, tmp_path)
    for first in range(0, 1000, 100):
        table.put(range(first, first + 100), OLD)
    table.put(range(0, 1000, 50), OLD + 1)
    inputs = table.segment_names()
    slow = patient_cluster.start_minion("--tags", "slow")
    instance = patient_cluster.instance_id(slow)
    slow.freeze()
    task = table.schedule_type(MERGE)
    wait_until(lambda: table.api.subtasks(task)[0].get("participant") == instance, "the merge is under way")

    rng = random.Random(3)
    updates = {table.put(rng.sample(range(1000), 10), OLD + 2 + second) for second in range(5)}
    assert table.segment_names() == inputs | updates
    slow.thaw()

    assert table.api.wait_for_task(task) == "COMPLETED"
    [merged] = [segment for segment in table.segments() if segment["name"] not in updates]
    # It wrote the rows that were valid when it began, so it was not run again, and it hides those updated since.
    assert merged["liveRows"] < merged["rows"] == 1000
    table.assert_shows()
    assert table.key_count() == 1000
