"""Backlogs and tables far larger than one ZooKeeper node holds, on its default limits."""

import duckdb
import pytest

from api import wait_until
from drills import DRILL_TASK, DrillTable
from servers import Cluster
from tables import Table, days_ago, event, events, level, make_config, make_schema
from test_failover import leads


def test_twenty_thousand_subtasks_wait_for_minions_and_all_finish(drill_cluster):
    api = drill_cluster.api
    task = DrillTable(drill_cluster, "backlog", subtasks=20_000).drill()

    def counts():
        return api.get(f"/tasks/{DRILL_TASK}/taskcounts")[task]

    assert counts()["waiting"] == 20_000
    for path in (f"/tasks/{DRILL_TASK}/debug", f"/tasks/task/{task}/debug"):
        assert len(api.request("GET", path, verbosity=1).text) < 1 << 20, (
            "a status reply does not grow with the backlog"
        )
    for _ in range(2):
        drill_cluster.start_minion("--slots", 32, "--memory-limit", "4G")
    wait_until(lambda: counts()["completed"] == 20_000, "all have finished", timeout=300)
    assert api.get(f"/tasks/task/{task}/state") == "COMPLETED"


@pytest.fixture
def roomy_cluster(zookeeper, tmp_path_factory):
    cluster = Cluster(zookeeper, tmp_path_factory.mktemp("cluster"))
    cluster.start_controller()
    cluster.start_minion("--slots", 8, "--memory-limit", "2G")
    yield cluster
    assert not any(cluster.stop())


def finish(table, task):
    def state():
        return table.api.get(f"/tasks/task/{task}/state")

    wait_until(lambda: state() in ("COMPLETED", "FAILED"), f"{task} ends", timeout=900)
    assert state() == "COMPLETED", table.api.subtasks(task)


def test_a_table_of_100_000_segments_beside_another_and_a_merge_of_20_000_long_names(roomy_cluster):
    name = "a_table_whose_name_is_part_of_the_name_of_each_of_its_files_and_makes_them_long"
    big = Table(roomy_cluster, make_schema(name), make_config(name, level(maxNumRecordsPerSegment="1")))
    small = Table(roomy_cluster, make_schema("small"), make_config("small"))
    for day in range(5):
        big.load([event(days_ago(10 - day) + number, clicks=number) for number in range(20_000)])
    task = big.schedule()
    small.load(events(days_ago(1)))
    finish(big, task)
    small.load(events(days_ago(2)))
    assert len(big.segments()) == 100_000

    roomy_cluster.controller.stop()
    roomy_cluster.start_controller()
    assert leads(roomy_cluster.controller)
    big.set_merge(**level("again", bucket="2d", maxNumParallelBuckets="1"))
    [planned] = big.plan()["subtasks"]
    assert len(planned["segments"]) >= 20_000
    assert sum(map(len, planned["segments"])) > 2 << 20
    task = big.schedule()
    small.load(events(days_ago(3)))
    finish(big, task)

    segments = big.segments()
    assert len(segments) == 100_000 - len(planned["segments"]) + 1
    assert sum(segment["rows"] for segment in segments) == 100_000
    [merged] = [segment["uri"] for segment in segments if segment["rows"] > 1]
    distinct = duckdb.read_parquet(merged).aggregate("count(*), count(DISTINCT ts)").fetchall()
    assert distinct == [(len(planned["segments"]),) * 2]
    small.assert_holds()
