"""What a minion shows while it works."""

from tables import Table, days_ago, events, level, make_config, make_schema


def test_a_minion_fills_its_slots_and_reports_progress(own_cluster):
    own_cluster.start_controller()
    own_cluster.start_minion("--slots", 2)
    # A file for each row keeps both subtasks busy for hundreds of polls.
    table = Table(own_cluster, make_schema("events"), make_config("events", level(maxNumRecordsPerSegment="1")))
    for day in (3, 4):
        table.load(events(days_ago(day), count=1500))
    task = table.schedule()

    def is_under_way(entries):
        return isinstance(entries, list) and any(entry["total"] > 0 for entry in entries)

    while not all(map(is_under_way, own_cluster.api.get(f"/tasks/subtask/{task}/progress").values())):
        state = own_cluster.api.get(f"/tasks/task/{task}/state")
        assert state in ("NOT_STARTED", "IN_PROGRESS"), "the two subtasks never reported progress at the same time"

    assert own_cluster.api.wait_for_task(task) == "COMPLETED"
    assert len(own_cluster.api.subtasks(task)) == 2
