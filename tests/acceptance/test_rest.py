"""The shapes of the REST routes, and how they refuse a bad request."""

import json
import re
from urllib.parse import quote

import pytest

from api import MERGE, wait_until
from readers import published
from tables import DAILY_SUMS, Table, column, daily_rollup, days_ago, event, level, make_config, make_schema

NO_SUBTASKS = dict.fromkeys(
    ["total", "completed", "running", "waiting", "error", "unknown", "dropped", "timedOut", "aborted"], 0
)


def test_a_schema_and_its_table_from_creation_to_deletion(api, table_name):
    name, full_name = table_name, f"{table_name}_OFFLINE"
    schema, config = make_schema(name), make_config(name, level(), tableType="offline")
    api.request("POST", "/tables", config).assert_error(400, name)

    assert api.post("/schemas/validate", schema)["schemaName"] == name
    assert name not in api.get("/schemas")
    created = api.post("/schemas", schema | {"owner": "me"})
    assert created == {"status": f"{name} successfully added", "unrecognizedProperties": {"/owner": "me"}}
    api.request("POST", "/schemas", schema, override="false").assert_error(409, name)
    assert api.get(f"/schemas/{name}")["metricFieldSpecs"][0] == column("clicks", "LONG", fieldType="METRIC")

    assert api.post("/tables/validate", config)["OFFLINE"]["tableName"] == full_name
    assert name not in api.get("/tables")["tables"]
    assert api.post("/tables", config)["status"] == f"Table {full_name} successfully added"
    api.request("POST", "/tables", config).assert_error(409, full_name)
    assert name in api.get("/tables")["tables"]
    assert full_name in api.get("/tables", type="offline")["tables"]
    assert api.get(f"/tables/{name}") == {"OFFLINE": config | {"tableName": full_name, "tableType": "OFFLINE"}}

    api.request("DELETE", f"/schemas/{name}").assert_error(409, name)
    api.delete(f"/tables/{name}")
    api.delete(f"/schemas/{name}")
    api.request("GET", f"/tables/{name}").assert_error(404, name)
    api.request("GET", f"/schemas/{name}").assert_error(404, name)


def test_a_table_made_again_starts_empty(api, new_table):
    table = new_table()
    table.load([event(days_ago(3))])
    old_location = table.snapshot()["location"]
    api.delete(f"/tables/{table.name}")
    api.post("/tables", table.config)
    assert table.segments() == []
    assert table.snapshot()["location"] != old_location


def test_a_schema_update_that_changes_a_column_needs_force(api, new_table):
    table = new_table()
    table.schema["metricFieldSpecs"][0]["dataType"] = "DOUBLE"
    api.request("PUT", f"/schemas/{table.raw_name}", table.schema).assert_error(400, "clicks")
    api.put(f"/schemas/{table.raw_name}", table.schema, force="true")
    table.load([event(days_ago(3), clicks=1.5)])
    table.assert_holds()


@pytest.mark.parametrize("path", ["/schemas", "/tables", "/cluster/configs"])
@pytest.mark.parametrize("body", [b'{"a": ', b"[]", b"", b"[" * 100_000, b'{"a": "\xff"}'], ids=range(5))
def test_malformed_json_is_refused(api, path, body):
    api.request("POST", path, body).assert_error(400, "JSON")
    assert api.is_healthy()


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"merge": level(bucket="1w")}, "day.bucketTimePeriod"),
        ({"merge": level(bufferTimePeriod="soon")}, "day.bufferTimePeriod"),
        ({"merge": level(merge_type="squash")}, "day.mergeType"),
        ({"merge": level(maxNumRecordsPerSegment="0")}, "day.maxNumRecordsPerSegment"),
        ({"merge": level() | {"clicks.aggregationType": "distinctCountHLL"}}, "distinctCountHLL"),
        ({"merge": level() | {"schedule": "0 * * * * *"}}, "schedule"),
        ({"task": {"taskTypeConfigsMap": {"PolishTask": {}}}}, "PolishTask"),
        ({"segments": {"timeColumnName": "when"}}, "timeColumnName"),
        ({"segments": {"retentionTimeUnit": "MOONS", "retentionTimeValue": "1"}}, "retentionTimeUnit"),
        ({"segments": {"deletedSegmentsRetentionPeriod": "7 days"}}, "deletedSegmentsRetentionPeriod"),
        ({"ingestionConfig": {"enrichmentConfigs": [{"enricherType": "x"}]}}, "enrichmentConfigs"),
    ],
)
def test_a_bad_table_config_is_refused_by_its_key(api, new_table, parts, cause):
    table = new_table(level())
    before = api.get(f"/tables/{table.name}")
    bad = make_config(table.raw_name, **parts)
    api.request("PUT", f"/tables/{table.name}", bad).assert_error(400, cause)
    api.request("POST", "/tables", bad | {"tableType": "REALTIME"}).assert_error(400, cause)
    assert api.get(f"/tables/{table.raw_name}") == before


@pytest.mark.parametrize(
    "path",
    [
        "/nothing",
        "/schemas/nothing",
        "/tables/nothing_OFFLINE/snapshot",
        "/tables/nothing_OFFLINE/plan",
        "/segments/nothing",
        "/instances/nothing",
        "/tasks/nothing/tasks",
        "/tasks/task/nothing/state",
        "/tasks/task/nothing/debug",
        "/tasks/subtask/nothing/state",
        "/periodictask/run?taskname=nothing",
    ],
)
def test_an_unknown_name_is_404(api, path):
    api.request("GET", path).assert_error(404, "nothing")


def test_cluster_configs_are_merged_and_kept_as_text(api, cluster_config):
    cluster_config({"a.number": 5})
    cluster_config({"a.flag": True})
    assert api.get("/cluster/configs").items() >= {"a.number": "5", "a.flag": "true"}.items()
    api.delete("/cluster/configs/a.flag")
    assert "a.flag" not in api.get("/cluster/configs")
    assert api.get("/cluster/info")["clusterName"]


def test_minions_are_listed(api, cluster):
    ids = {cluster.instance_id(minion) for minion in cluster.minions}
    assert api.get("/minions/status")["currentMinionCount"] == len(ids) == 2
    assert set(api.get("/instances")["instances"]) >= ids
    for instance in ids:
        assert api.get(f"/instances/{instance}")["tags"] == ["minion_untagged"]


def test_segments_are_listed_described_and_deleted(api, new_table):
    table = new_table()
    [first] = table.load([event(days_ago(4)), event(days_ago(3))])
    [second], [third] = table.load([event(days_ago(2))]), table.load([event(days_ago(2))])
    [listing] = api.get(f"/segments/{table.raw_name}", type="OFFLINE")
    assert sorted(listing["OFFLINE"]) == sorted([first, second, third])

    [segment] = (segment for segment in table.segments() if segment["name"] == first)
    assert (segment["rows"], segment["liveRows"], segment["mergeLevel"]) == (2, 2, None)
    assert segment["uri"].startswith(table.snapshot()["location"])
    assert sorted(s["bytes"] for s in table.segments()) == sorted(file.stat().st_size for file in table.files())
    metadata = api.get(f"/segments/{table.name}/{first}/metadata")
    expected = {
        "segment.total.docs": "2",
        "segment.start.time": str(days_ago(4)),
        "segment.end.time": str(days_ago(3)),
        "segment.time.unit": "MILLISECONDS",
        "segment.size.in.bytes": str(segment["bytes"]),
    }
    assert {key: metadata.get(key) for key in expected} == expected
    assert api.get(f"/segments/{table.name}/zkmetadata")[first] == metadata

    api.request("DELETE", f"/segments/{table.name}/nothing").assert_error(404, "nothing")
    api.delete(f"/segments/{table.name}/{first}")
    api.delete(f"/segments/{table.raw_name}", type="OFFLINE", segments=[second])
    assert table.segment_names() == {third}
    api.delete(f"/segments/{table.raw_name}", type="OFFLINE")
    assert table.segments() == []


@pytest.fixture
def merged(new_table):
    """A table, the segments that it had, and the finished task of two subtasks that merged them."""
    table = new_table(daily_rollup())
    table.load_days([4, 3], files_per_day=2)
    inputs = table.segment_names()
    [task] = table.merge()
    return table, inputs, task


def test_states_and_counts_of_a_finished_task(api, merged):
    table, _, task = merged
    assert re.fullmatch(rf"Task_{MERGE}_[0-9a-f-]+_\d+", task)
    assert MERGE in api.get("/tasks/tasktypes")
    assert api.get(f"/tasks/{MERGE}/state") == "IN_PROGRESS"
    tasks = api.get(f"/tasks/{MERGE}/tasks")
    assert task in tasks
    assert api.get(f"/tasks/{MERGE}/tasks/count") == len(tasks)
    assert api.get(f"/tasks/{MERGE}/taskstates")[task] == "COMPLETED"
    assert api.get(f"/tasks/{MERGE}/{table.name}/state") == {task: "COMPLETED"}
    assert api.get(f"/tasks/subtask/{task}/state") == {f"{task}_0": "COMPLETED", f"{task}_1": "COMPLETED"}
    counts = api.get(f"/tasks/{MERGE}/taskcounts", table=table.name)
    assert counts == {task: NO_SUBTASKS | {"total": 2, "completed": 2}}
    assert api.get(f"/tasks/{MERGE}/taskcounts", table=table.name, state="failed,in_progress") == {}


def test_debug_and_config_of_a_finished_task(api, merged):
    table, inputs, task = merged
    debug = api.get(f"/tasks/task/{task}/debug")
    assert (debug["taskState"], debug["triggeredBy"]) == ("COMPLETED", "MANUAL_TRIGGER")
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC", debug["finishTime"])
    assert not debug.get("subtaskInfos")
    assert api.get(f"/tasks/{MERGE}/debug")[task] == debug
    assert [(info["state"], info["info"]) for info in api.subtasks(task)] == [("COMPLETED", "Succeeded")] * 2

    configs = api.get(f"/tasks/task/{task}/config")
    assert {(config["taskType"], config["tableName"]) for config in configs} == {(MERGE, table.name)}
    assert {name for config in configs for name in config["configs"]["segmentName"].split(",")} == inputs
    assert configs[0]["configs"].items() >= {"mergeLevel": "day", "mergeType": "rollup"}.items()
    assert api.get(f"/tasks/subtask/{task}/config", subtaskNames=f"{task}_1") == {f"{task}_1": configs[1]}
    assert api.get(f"/tasks/task/{task}/runtime/config")["MinionWorkerGroupTag"] == "minion_untagged"
    assert set(api.get(f"/tasks/subtask/{task}/progress")) == {f"{task}_0", f"{task}_1"}


def test_merge_metadata_reports_progress(api, merged):
    table, _, _ = merged
    path = f"/tasks/{MERGE}/{table.name}/metadata"
    metadata = api.get(path)
    assert metadata["id"] == table.name
    assert days_ago(4) <= int(metadata["simpleFields"]["watermarkMs_day"]) <= days_ago(2)
    custom = json.loads(api.get(f"/segments/{table.name}/{min(table.segment_names())}/metadata")["custom.map"])
    assert custom[f"{MERGE}.mergeLevel"] == "day"

    api.delete(path)
    assert api.get(path) == {}
    assert table.merge() == []


def test_a_plan_changes_nothing(api, new_table):
    table = new_table(level())
    table.load_days([3])
    before = published(table)
    [subtask] = table.plan()["subtasks"]
    assert (subtask["taskType"], subtask["rows"], set(subtask["segments"])) == (MERGE, 150, table.segment_names())
    assert published(table) == before
    assert api.get(f"/tasks/{MERGE}/{table.name}/state") == {}


def test_schedules_are_listed(api, new_table):
    table = new_table(level() | {"schedule": "0 0 0 1 1 ? 2199"})
    assert {"name": table.name, "group": MERGE} in api.get("/tasks/scheduler/jobKeys")
    [trigger] = api.get("/tasks/scheduler/jobDetails", tableName=table.name, taskType=MERGE)["Triggers"]
    assert (trigger["CronExpression"], trigger["TimeZone"]) == ("0 0 0 1 1 ? 2199", "UTC")


def test_the_periodic_task_manager_schedules_merges(api, new_table):
    table = new_table(level())
    table.load_days([3])
    assert {"RetentionManager", "PinotTaskManager"} <= set(api.get("/periodictask/names"))
    assert api.get("/periodictask/run", taskname="PinotTaskManager", tableName=table.name)["isSuccessful"]
    wait_until(lambda: len(table.segments()) == 1, "the table is merged")


def test_metrics_move_with_the_work(cluster, new_table):
    def merge_total(servers):
        return sum(value for server in servers for name, value in server.api.metrics().items() if MERGE in name)

    table = new_table(level())
    table.load_days([3])
    before = merge_total(cluster.minions)
    table.merge()

    wait_until(lambda: merge_total(cluster.minions) > before, "a minion counts the subtask")
    wait_until(lambda: any(table.raw_name in name for name in cluster.api.metrics()), "the table has metrics")
    for server in [cluster.controller, *cluster.minions]:
        assert all(name.startswith("tamp_") for name in server.api.metrics())


@pytest.mark.parametrize("name", ["shop.orders", "данные", "a%2Fb?#&+", "'\"<x>", "😀" * 50, "validate", "-x"])
def test_a_table_may_have_any_name_that_is_accepted(cluster, api, name):
    table = Table(cluster, make_schema(name), make_config(name, daily_rollup()))
    table.load_days([3])
    table.merge()
    table.assert_holds(DAILY_SUMS)
    assert name in api.get("/tables")["tables"]
    assert all(file.is_relative_to(cluster.deep_store) for file in table.files())
    api.delete(f"/tables/{quote(table.name)}")
    api.delete(f"/schemas/{quote(name)}")
