"""Subtasks that hang, crash their minion or fill the disk, and what an operator can do about them."""

import signal

import pytest

from api import wait_until
from drills import DRILL_TASK, DrillTable
from servers import TAMP, Cli, Server
from tables import Table, days_ago, events, level, make_config, make_schema


def switch(tmp_path):
    path = tmp_path / "switch"
    path.touch()
    return path


def only_subtask(cluster, task):
    [subtask] = cluster.api.subtasks(task)
    return subtask


def test_a_frozen_subtask_holds_up_no_other_table_and_is_retried(drill_cluster, tmp_path):
    api = drill_cluster.api
    for _ in range(2):
        drill_cluster.start_minion("--slots", 1)
    api.post("/cluster/configs", {f"{DRILL_TASK}.timeoutMs": "3000"})
    hang = switch(tmp_path)
    stuck = DrillTable(drill_cluster, "stuck", hangWhile=hang).drill_until_it_runs()

    assert api.wait_for_task(DrillTable(drill_cluster, "other", subtasks=20).drill()) == "COMPLETED"
    wait_until(lambda: "longer than 3000 ms" in only_subtask(drill_cluster, stuck).get("info", ""), "it times out")
    hang.unlink()

    assert api.wait_for_task(stuck) == "COMPLETED"
    assert only_subtask(drill_cluster, stuck)["attempts"] > 1


def test_rows_are_loaded_while_long_subtasks_fill_every_slot(drill_cluster, tmp_path):
    drill_cluster.start_minion("--slots", 1)
    hang = switch(tmp_path)
    table = DrillTable(drill_cluster, "busy", hangWhile=hang, subtasks=5)
    task = table.drill_until_it_runs()

    table.load(events(days_ago(1)))

    assert drill_cluster.api.get(f"/tasks/{DRILL_TASK}/taskcounts")[task]["completed"] == 0
    table.assert_holds()
    hang.unlink()


def test_a_subtask_that_kills_minions_is_parked_with_its_memory_use_until_it_is_retried(drill_cluster, tmp_path):
    api, cli = drill_cluster.api, Cli(drill_cluster.url)
    api.post("/cluster/configs", {f"{DRILL_TASK}.maxAttemptsPerTask": "2"})
    crash = switch(tmp_path)
    minions = [drill_cluster.start_minion() for _ in range(3)]
    task = DrillTable(drill_cluster, "poison", crashWhile=crash).drill()

    assert api.wait_for_task(task) == "FAILED"
    assert sum(minion.is_running() for minion in minions) == 1
    [parked] = cli.json("task", "parked")
    assert "left the cluster" in parked["info"]
    assert parked["memoryBytes"] > 64 << 20
    assert parked["taskId"] in cli.text("task", "parked", "--table", "poison")
    assert api.metrics()[f'tamp_subtasks_parked{{table="poison_OFFLINE",task_type="{DRILL_TASK}"}}'] == 1

    crash.unlink()
    cli.fails("task", "retry", "Task_none", naming=["nothing is parked", "Task_none"])
    assert "Released 1" in cli.text("task", "retry", task)
    assert api.wait_for_task(task) == "COMPLETED"
    assert cli.text("task", "parked") == "Nothing is parked.\n"


def test_a_cancelled_subtask_that_kills_its_minion_costs_a_neighbour_nothing(drill_cluster, tmp_path):
    api, hang, crash = drill_cluster.api, switch(tmp_path), tmp_path / "crash"
    api.post("/cluster/configs", {f"{DRILL_TASK}.maxAttemptsPerTask": "1"})
    minion = drill_cluster.start_minion()
    crash.touch()
    innocent = DrillTable(drill_cluster, "innocent", hangWhile=crash).drill_until_it_runs()
    culprit = DrillTable(drill_cluster, "culprit", hangWhile=hang, crashWhile=crash).drill_until_it_runs()

    api.post(f"/tasks/task/{culprit}/cancel")
    hang.unlink()
    assert minion.child.wait(30) == -signal.SIGKILL
    crash.unlink()
    drill_cluster.start_minion()

    assert api.wait_for_task(innocent) == "COMPLETED"


def test_a_slot_that_a_cancelled_subtask_holds_is_used_again_once_it_stops(drill_cluster, tmp_path):
    drill_cluster.start_minion("--slots", 1)
    hang = switch(tmp_path)
    table = DrillTable(drill_cluster, "stuck", hangWhile=hang)
    drill_cluster.api.post(f"/tasks/task/{table.drill_until_it_runs()}/cancel")
    task = DrillTable(drill_cluster, "next").drill()
    wait_until(lambda: "has not stopped" in only_subtask(drill_cluster, task).get("info", ""), "it is declined")

    table.load(events(days_ago(1)))
    hang.unlink()

    assert drill_cluster.api.wait_for_task(task) == "COMPLETED"
    assert only_subtask(drill_cluster, task)["attempts"] == 1


def test_sigterm_lets_a_running_subtask_finish(drill_cluster, tmp_path):
    minion = drill_cluster.start_minion()
    hang = switch(tmp_path)
    task = DrillTable(drill_cluster, "slow", hangWhile=hang).drill_until_it_runs()

    minion.child.send_signal(signal.SIGTERM)
    wait_until(lambda: drill_cluster.instance_id(minion) is None, "it takes no more work")
    hang.unlink()

    assert minion.child.wait(30) == 0
    assert drill_cluster.api.wait_for_task(task) == "COMPLETED"


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_drain_gives_up_at_its_deadline_or_on_sigint_and_costs_no_attempt(drill_cluster, tmp_path, interrupted):
    minion = drill_cluster.start_minion("--drain-timeout", "1h" if interrupted else "1s")
    hang = switch(tmp_path)
    task = DrillTable(drill_cluster, "slow", hangWhile=hang).drill_until_it_runs()

    if interrupted:
        minion.child.send_signal(signal.SIGTERM)
        minion.wait_until(lambda: "waiting up to" in minion.log(), "it drains")
    assert minion.stop(signal.SIGINT if interrupted else signal.SIGTERM) == 0
    hang.unlink()
    drill_cluster.start_minion()

    assert drill_cluster.api.wait_for_task(task) == "COMPLETED"
    assert only_subtask(drill_cluster, task)["attempts"] == 1


def test_an_operator_stops_pauses_drains_cancels_and_cleans_up(drill_cluster):
    api, cli = drill_cluster.api, Cli(drill_cluster.url)
    minion = drill_cluster.instance_id(drill_cluster.start_minion())
    table = DrillTable(drill_cluster, "events")
    cli.text("fleet", "drain", minion)
    assert "DRAINED" in cli.text("fleet", "list")
    task, unwanted = table.drill(), table.drill()

    assert cli.json("task", "cancel", unwanted)["cancelled"] == 1
    assert api.get(f"/tasks/task/{unwanted}/state") == "ABORTED"
    cli.text("task", "stop", DRILL_TASK)
    cli.text("fleet", "enable", minion)
    assert api.get(f"/tasks/{DRILL_TASK}/state") == "STOPPED"
    assert "stopped" in only_subtask(drill_cluster, task)["held"]
    cli.text("table", "pause-tasks", "events")
    cli.text("task", "resume", DRILL_TASK)
    assert "paused" in only_subtask(drill_cluster, task)["held"]
    assert "paused" in api.post("/tasks/schedule", taskType=DRILL_TASK)["schedulingErrors"]
    assert api.get("/tables/events/taskStatus")[table.name]["paused"]
    table.load(events(days_ago(1)))
    cli.text("table", "resume-tasks", "events")
    assert api.wait_for_task(task) == "COMPLETED"

    api.request("DELETE", f"/instances/{minion}").assert_error(409, minion)
    api.request("PUT", "/tasks/FileIngestTask/stop").assert_error(404, "FileIngestTask")
    api.delete(f"/tasks/task/{unwanted}")
    assert api.get(f"/tasks/{DRILL_TASK}/tasks") == [task]
    api.put(f"/tasks/{DRILL_TASK}/cleanup")
    assert api.get(f"/tasks/{DRILL_TASK}/tasks") == []


def test_a_file_that_cannot_grow_fails_the_subtask_by_name_and_changes_nothing(own_cluster, tmp_path):
    """A limit on the size of files stands in for a full disk, which only root could make."""
    own_cluster.start_controller()
    own_cluster.start_minion()
    table = Table(own_cluster, make_schema("events"), make_config("events", level() | {"minionInstanceTag": "small"}))
    for seed in range(3):
        table.load(events(days_ago(3), count=20_000, seed=seed))
    before, root = table.segments(), table.files()[0].parent
    flags = [*own_cluster.flags, "--work-dir", tmp_path, "--tags", "small"]
    cramped = Server(tmp_path / "minion.log", "--fsize=100000", TAMP, "minion", *flags, program="prlimit")
    own_cluster.minions.append(cramped)

    task = table.schedule()

    assert own_cluster.api.wait_for_task(task) == "FAILED"
    cause = only_subtask(own_cluster, task)["info"]
    assert str(root) in cause and "File too large" in cause
    assert table.segments() == before
    assert sorted(file for file in root.iterdir() if file.is_file()) == sorted(table.files())
    assert cramped.stop() == 0
    own_cluster.start_minion("--tags", "small")
    own_cluster.api.post("/tasks/retry")
    assert own_cluster.api.wait_for_task(task) == "COMPLETED"
    table.assert_holds()
