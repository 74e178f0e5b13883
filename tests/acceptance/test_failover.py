"""Leaders that are killed, frozen, cut off or left in doubt."""

import pytest

from api import wait_until
from drills import DrillTable
from readers import assert_readers_agree
from relay import Relay
from servers import Cluster
from tables import DAILY_SUMS, days_ago, event
from test_faults import loaded_table, wait_for_assignment


def leads(controller):
    return controller.api.metrics()["tamp_leader"] == 1


@pytest.fixture
def relayed(zookeeper, tmp_path_factory):
    """A cluster whose one controller reaches ZooKeeper through `relay`."""
    with Relay(zookeeper) as relay:
        cluster = Cluster(relay, tmp_path_factory.mktemp("cluster"), session_timeout="4s")
        cluster.relay = relay
        cluster.start_controller()
        cluster.flags = Cluster(zookeeper, cluster.folder).flags
        cluster.start_minion()
        yield cluster
        assert cluster.stop() == [0, 0]


def test_a_clean_shutdown_hands_over_without_waiting_for_the_session(zookeeper, tmp_path_factory):
    cluster = Cluster(zookeeper, tmp_path_factory.mktemp("cluster"), session_timeout="60s")
    leader, standby = cluster.start_controller(), cluster.start_controller()
    try:
        assert leader.stop() == 0
        wait_until(lambda: leads(standby), "the standby leads", timeout=30)
    finally:
        cluster.stop()


def test_a_running_subtask_outlives_its_leader(drill_cluster, tmp_path):
    leader, standby = drill_cluster.controller, drill_cluster.start_controller()
    drill_cluster.start_minion()
    (tmp_path / "hang").touch()
    task = DrillTable(drill_cluster, "slow", hangWhile=tmp_path / "hang").drill_until_it_runs()

    leader.kill()
    wait_until(lambda: leads(standby), "the standby leads")
    (tmp_path / "hang").unlink()

    assert standby.api.wait_for_task(task) == "COMPLETED"
    assert [subtask["attempts"] for subtask in standby.api.subtasks(task)] == [1]


def test_work_completes_once_after_controller_and_minion_are_both_killed(own_cluster):
    controller = own_cluster.start_controller()
    minion = own_cluster.start_minion()
    instance = own_cluster.instance_id(minion)
    table = loaded_table(own_cluster)
    minion.freeze()
    task = table.schedule()
    wait_for_assignment(own_cluster, task, instance)

    controller.kill()
    minion.kill()
    own_cluster.start_controller()
    wait_until(lambda: leads(own_cluster.controller), "the new controller leads")
    own_cluster.start_minion()

    assert own_cluster.api.wait_for_task(task) == "COMPLETED"
    table.assert_holds(DAILY_SUMS)
    assert table.schedule() == ""


def test_a_commit_whose_reply_is_lost_lands_once(relayed):
    table = loaded_table(relayed)
    version = table.snapshot()["version"]

    relayed.relay.lose_reply_to(b"/log/")
    table.load([event(days_ago(6))])
    assert relayed.relay.lost.is_set()
    assert table.snapshot()["version"] == version + 1

    relayed.relay.lose_reply_to(b"/log/")
    table.merge()
    assert relayed.relay.lost.is_set()
    table.assert_holds(DAILY_SUMS)
    assert_readers_agree(table)


def test_a_leader_that_wakes_deposed_changes_nothing(own_cluster):
    sleeper, standby = own_cluster.start_controller(), own_cluster.start_controller()
    minion = own_cluster.start_minion()
    table = loaded_table(own_cluster)
    minion.freeze()
    task = table.schedule()
    wait_for_assignment(own_cluster, task, own_cluster.instance_id(minion))
    # The reports pile up before it, so that it wakes with commits to make.
    sleeper.freeze()
    minion.thaw()
    table.host = standby
    wait_until(lambda: leads(standby), "the standby leads")
    assert standby.api.wait_for_task(task) == "COMPLETED"
    before = table.snapshot()

    sleeper.thaw()
    sleeper.wait_until(lambda: "standing by" in sleeper.log(), "it stands by")

    assert not leads(sleeper)
    for controller in (sleeper, standby):
        now = controller.api.get(f"/tables/{table.name}/snapshot")
        assert (now["version"], now["segments"]) == (before["version"], before["segments"])
    table.assert_holds(DAILY_SUMS)
    assert_readers_agree(table)


def test_the_only_controller_leads_again_after_each_expiry_and_retention_resumes(own_cluster, zookeeper):
    controller = own_cluster.start_controller()
    own_cluster.start_minion()
    table = loaded_table(own_cluster)
    own_cluster.api.post("/cluster/configs", {"controller.retention.frequencyPeriod": "1s"})
    table.config["segmentsConfig"] |= {"retentionTimeUnit": "DAYS", "retentionTimeValue": "30"}
    table.save_config().json()
    kept = table.segment_names()
    seat = f"/{own_cluster.folder.name}/cluster/leader"
    for epoch in (2, 3, 4):
        assert seat in zookeeper.ask("dump")
        controller.freeze()
        wait_until(lambda: seat not in zookeeper.ask("dump"), "its session expires")
        controller.thaw()
        controller.wait_until(lambda epoch=epoch: f"leading in epoch {epoch}" in controller.log(), "it leads again")
        assert table.upload("old.csv", f"page,clicks,ts\nold,1,{days_ago(90)}\n".encode()).json()["segments"]
        wait_until(lambda: table.segment_names() == kept, "the old rows expire")
