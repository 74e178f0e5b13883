"""Damaged files, and processes that are killed, frozen and restarted."""

import signal
import socket
from pathlib import Path
from types import SimpleNamespace

import pytest

from api import MERGE, wait_until
from readers import published
from servers import run_tamp, start_standalone
from tables import DAILY_SUMS, Table, daily_rollup, days_ago, event, make_config, make_schema


def loaded_table(host):
    table = Table(host, make_schema("events"), make_config("events", daily_rollup()))
    table.load_days([6, 5, 4, 3], files_per_day=2)
    return table


def wait_for_assignment(cluster, task, instance):
    def assigned():
        return any(subtask.get("participant") == instance for subtask in cluster.api.subtasks(task))

    wait_until(assigned, f"{instance} has a subtask")


def flip_a_byte(content):
    middle = len(content) // 3
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("damage", [flip_a_byte, lambda content: content[:-9]], ids=["flipped", "truncated"])
def test_a_damaged_segment_fails_the_task_by_name_and_changes_nothing(api, new_table, cluster_config, damage):
    cluster_config({f"{MERGE}.maxAttemptsPerTask": "1"})
    table = new_table(daily_rollup())
    table.load_days([3])
    before = table.segments()
    file = table.files()[1]
    intact = file.read_bytes()
    file.write_bytes(damage(intact))

    task = table.schedule()

    assert api.wait_for_task(task) == "FAILED"
    [subtask] = api.subtasks(task)
    assert subtask["state"] == "TASK_ERROR"
    assert file.name in subtask["info"]
    assert table.segments() == before

    file.write_bytes(intact)
    assert set(table.skipped().values()) == {"PARKED"}
    assert api.post("/tasks/retry", tableName=table.name)["released"] == [subtask["taskId"]]
    assert api.wait_for_task(task) == "COMPLETED"
    table.assert_holds(DAILY_SUMS)


def test_the_work_of_a_killed_minion_goes_to_another(own_cluster):
    own_cluster.start_controller()
    victim = own_cluster.start_minion("--slots", 2)
    instance = own_cluster.instance_id(victim)
    table = loaded_table(own_cluster)
    victim.freeze()
    task = table.schedule()
    wait_for_assignment(own_cluster, task, instance)
    assert set(table.skipped().values()) == {"CLAIMED"}

    victim.kill()
    own_cluster.start_minion()

    assert own_cluster.api.wait_for_task(task) == "COMPLETED"
    table.assert_holds(DAILY_SUMS)


def test_a_minion_that_wakes_after_losing_its_session_changes_nothing_and_works_again(own_cluster):
    own_cluster.start_controller()
    sleeper = own_cluster.start_minion()
    instance = own_cluster.instance_id(sleeper)
    table = loaded_table(own_cluster)
    sleeper.freeze()
    task = table.schedule()
    wait_for_assignment(own_cluster, task, instance)
    stand_in = own_cluster.start_minion()
    assert own_cluster.api.wait_for_task(task) == "COMPLETED"

    sleeper.thaw()
    assert stand_in.stop() == 0
    table.load([event(days_ago(6))])
    table.merge()

    table.assert_holds(DAILY_SUMS)


def test_a_standby_finishes_the_task_of_a_killed_leader(own_cluster):
    leader = own_cluster.start_controller()
    minion = own_cluster.start_minion("--slots", 1)
    table = loaded_table(own_cluster)
    standby = own_cluster.start_controller()
    standby.api.post("/cluster/configs", {"written.through": "the standby"})
    assert published(table) == standby.api.get(f"/tables/{table.name}/snapshot")
    minion.freeze()
    task = table.schedule()

    leader.kill()
    minion.thaw()

    assert standby.api.wait_for_task(task) == "COMPLETED"
    table.assert_holds(DAILY_SUMS)
    assert standby.api.get("/cluster/configs")["written.through"] == "the standby"
    table.load([event(days_ago(6))])
    table.merge()
    table.assert_holds(DAILY_SUMS)


def test_retention_waits_for_a_running_subtask(own_cluster):
    own_cluster.start_controller()
    minion = own_cluster.start_minion("--slots", 1)
    instance = own_cluster.instance_id(minion)
    table = Table(own_cluster, make_schema("events"), make_config("events", daily_rollup()))
    claimed = table.load([event(days_ago(9))]) + table.load([event(days_ago(9))])
    table.set_merge(**{"day.maxNumParallelBuckets": "1"})
    [unclaimed] = table.load([event(days_ago(8))])
    table.config["segmentsConfig"] |= {"retentionTimeUnit": "DAYS", "retentionTimeValue": "2"}
    minion.freeze()
    task = table.schedule()
    wait_for_assignment(own_cluster, task, instance)

    table.save_config(force="true").json()
    own_cluster.api.run_retention()
    wait_until(lambda: unclaimed not in table.segment_names(), "the unclaimed segment expires")
    assert table.segment_names() == set(claimed)

    minion.thaw()
    assert own_cluster.api.wait_for_task(task) == "COMPLETED"
    own_cluster.api.run_retention()
    wait_until(lambda: not table.segments(), "the merged segment expires")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda ending: ending.name)
def test_standalone_keeps_everything_across_a_restart(tmp_path, standalone, ending):
    host = SimpleNamespace(api=standalone.api)
    table = loaded_table(host)
    host.api.post("/cluster/configs", {"kept": "yes"})
    upload = ("late.csv", f"page,clicks,ts\nlate,1,{days_ago(1)}\n".encode())
    [task] = table.merge()
    first = table.upload(*upload, key="once").json()
    before = published(table)

    assert standalone.stop(ending) == (0 if ending == signal.SIGINT else -signal.SIGKILL)
    restarted = start_standalone(tmp_path)
    host.api = restarted.api

    try:
        assert published(table) == before
        assert host.api.get("/cluster/configs")["kept"] == "yes"
        assert host.api.get(f"/tasks/task/{task}/state") == "COMPLETED"
        assert table.upload(*upload, key="once").json()["segments"] == first["segments"]
        host.api.delete(f"/segments/{table.name}/{first['segments'][0]}")
        table.load([event(days_ago(6))])
        table.merge()
        table.assert_holds(DAILY_SUMS)
    finally:
        restarted.stop()


def test_a_second_standalone_cannot_take_a_folder_or_port_that_is_in_use(tmp_path, standalone):
    same_folder = run_tamp("standalone", "--data-dir", tmp_path / "data", "--port", 0)
    assert same_folder.returncode > 0
    assert str(tmp_path / "data") in same_folder.stderr

    same_port = run_tamp("standalone", "--data-dir", tmp_path / "other", "--port", standalone.port)
    assert same_port.returncode > 0
    assert str(standalone.port) in same_port.stderr
    assert standalone.api.is_healthy()


def test_an_upload_that_is_cut_off_loads_nothing(cluster, new_table):
    table = new_table()
    rows = "page,clicks,ts\n" + f"home,1,{days_ago(3)}\n" * 50_000
    head = f"POST /ingestFromFile?tableNameWithType={table.name} HTTP/1.1\r\nHost: localhost\r\n"
    with socket.create_connection(("127.0.0.1", cluster.controller.port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Length: {2 * len(rows)}\r\n\r\n{rows}".encode())
        connection.shutdown(socket.SHUT_WR)
        assert not connection.makefile("rb").read().startswith(b"HTTP/1.1 200")

    table.load([event(days_ago(3))])
    table.assert_holds()
    folder = Path(table.snapshot()["location"])
    wait_until(lambda: not any(folder.glob("_tamp/uploads/*")), "the partial upload is gone")
    assert [file for file in folder.iterdir() if file.is_file()] == table.files()
