"""POST /tasks/execute, and `tamp task run --until-done`."""

import pytest

from api import MERGE, wait_until
from drills import DRILL_TASK, DrillTable
from kafka import stream_config, stream_parts
from servers import DRILL, Cli, Server, free_port
from tables import DAILY_SUMS, Table, daily_rollup, days_ago, event, events, level, make_config, make_schema
from versions import LATEST, UPSERT

KEY_COUNT = "KeyCountTask"


def execute(api, table, configs=None, task_type=MERGE, **fields):
    body = {"taskType": task_type, "tableName": table, "taskConfigs": configs, **fields}
    return api.request("POST", "/tasks/execute", body)


@pytest.fixture
def drill_server(tmp_path):
    server = Server(tmp_path / "log", "standalone", "--data-dir", tmp_path / "data", program=DRILL)
    yield server
    assert server.stop() == 0


def test_overrides_lie_over_the_tables_block_for_one_run(api, new_table):
    table = new_table(level())
    table.load_days([3])
    stored = api.get(f"/tables/{table.name}")
    overrides = {"day.mergeType": "rollup", "day.roundBucketTimePeriod": "1d", "authToken": "0123456789"}
    execute(api, table.name, overrides | {"clicks.aggregation": "max"}).assert_error(400, "clicks.aggregation")
    [(name, task)] = execute(api, table.raw_name, overrides).json().items()
    assert name == table.name
    assert task.startswith(f"Task_{MERGE}_{table.name}_")
    assert api.wait_for_task(task) == "COMPLETED"
    table.assert_holds(DAILY_SUMS)
    [subtask] = api.subtasks(task)
    assert subtask["triggeredBy"] == "ADHOC_TRIGGER"
    assert subtask["taskConfig"]["configs"]["taskConfigs.authToken"] == "*****"
    assert api.get(f"/tables/{table.name}") == stored
    assert execute(api, table.name).json() == {}


def test_a_raw_name_runs_an_unlisted_type_on_both_tables(api, cluster, new_table):
    offline = new_table()
    realtime = Table(cluster, offline.schema, offline.config | {"tableType": "REALTIME"})
    for table in (offline, realtime):
        table.load_days([3], files_per_day=2)
    task = f"Task_{MERGE}_both {offline.raw_name}"
    again = {"configs": daily_rollup(maxNumParallelBuckets=1), "taskName": f"both {offline.raw_name}"}
    assert execute(api, offline.raw_name, **again).json() == {offline.name: task, realtime.name: task}
    assert api.wait_for_task(task.replace(" ", "%20")) == "COMPLETED"
    for table in (offline, realtime):
        table.assert_holds(DAILY_SUMS)
    execute(api, offline.raw_name, **again).assert_error(409, "already exists")
    api.delete(f"/tables/{realtime.name}")


def test_an_upsert_table_runs_types_that_it_does_not_list(api, new_table):
    table = new_table(**UPSERT)

    def run(task_type, configs=None):
        task = execute(api, table.name, configs, task_type).json()[table.name]
        assert api.wait_for_task(task) == "COMPLETED"
        return [segment["rows"] for segment in table.segments()]

    for day, pages in [(5, "ab"), (4, "bc")]:
        table.load([event(days_ago(day), page) for page in pages])
    assert sorted(run("UpsertCompactionTask", {"bufferTimePeriod": "0d", "invalidRecordsThresholdCount": 1})) == [1, 2]
    assert run("UpsertCompactMergeTask", {"bufferTimePeriod": "0d"}) == [3]
    assert run(KEY_COUNT) == [3]
    table.assert_holds(LATEST)
    execute(api, table.name, level()).assert_error(400, "upsert")


def test_a_bad_request_names_its_fault_and_queues_nothing(api, new_table, cluster_config):
    table = new_table(level())
    table.load_days([3, 4], files_per_day=2)
    for configs, cause in [
        ({"day.mergeType": "blend"}, "day.mergeType"),
        ({"day.mergeType": ["rollup"]}, "taskConfigs"),
        ({"schedule": "* * * * *"}, "'schedule' cannot be set"),
        ({"healthCheckUrls": "http://127.0.0.1:1"}, "'healthCheckUrls' cannot be set"),
        ({"day.bufferTimePeriod": "${BUFFER}"}, "variables"),
        ({"authToken": "*****"}, "masked"),
    ]:
        execute(api, table.name, configs).assert_error(400, cause)
    execute(api, table.name, taskConfig={}).assert_error(400, "'taskConfig' is not")
    execute(api, table.name, taskName="a/b").assert_error(400, "taskName")
    execute(api, table.name, task_type=None).assert_error(400, "taskType is required")
    execute(api, table.name, task_type=KEY_COUNT).assert_error(400, "primaryKeyColumns")
    execute(api, table.name, task_type="NoTask").assert_error(404, "NoTask")
    execute(api, "nothing").assert_error(404, "nothing")
    api.post(f"/tables/{table.name}/pauseTasks")
    execute(api, table.name).assert_error(409, "paused")
    api.post(f"/tables/{table.name}/resumeTasks")
    cluster_config({"minion.maxAllowedSubTasksPerTask": "1"})
    execute(api, table.name).assert_error(400, "maxAllowedSubTasksPerTask")
    assert api.get(f"/tasks/{MERGE}/{table.name}/state") == {}


def test_the_tag_comes_from_the_request_and_a_stopped_queue_takes_nothing(standalone):
    table, api = Table(standalone, make_schema("events"), make_config("events", level())), standalone.api
    table.load_days([3], files_per_day=2)
    api.put(f"/tasks/{MERGE}/stop")
    assert execute(api, "events").json() == {}
    api.put(f"/tasks/{MERGE}/resume")
    task = execute(api, "events", {"minionInstanceTag": "big"}).json()[table.name]
    assert api.get(f"/tasks/task/{task}/runtime/config")["MinionWorkerGroupTag"] == "big"


def test_types_that_use_kafka_refuse_overrides(standalone):
    api, nobody = standalone.api, f"127.0.0.1:{free_port()}"
    feed, distinct = {"broker.list": nobody, "topic": "values", "columns": "page"}, "DistinctValuesTask"
    Table(standalone, make_schema("plain"), make_config("plain"))
    execute(api, "plain", feed, distinct).assert_error(400, "only for a table that lists it")
    parts = stream_parts(stream_config(nobody, "clicks")) | {"task": {"taskTypeConfigsMap": {distinct: feed}}}
    Table(standalone, make_schema("fed"), make_config("fed", **parts))
    execute(api, "fed", {"columns": "country"}, distinct).assert_error(400, "'columns'", "uses Kafka")
    execute(api, "fed", {"any": "1"}, "StreamIngestTask").assert_error(400, "'any'", "uses Kafka")
    assert execute(api, "fed", feed, distinct).json() == {}


def test_an_executor_that_reads_its_block_from_the_definition_sees_the_overrides(drill_server):
    table = DrillTable(drill_server, "drilled", note="stored")
    for configs, note in [({"note": "once"}, "once"), (None, "stored")]:
        task = execute(table.api, table.name, configs, DRILL_TASK).json()[table.name]
        assert table.api.wait_for_task(task) == "COMPLETED"
        assert table.api.subtasks(task)[0]["result"]["note"] == note


def test_until_done_runs_rounds_until_the_plan_is_empty(cluster, new_table):
    table = new_table(daily_rollup(maxNumParallelBuckets="1"))
    table.load_days([3, 4, 5], files_per_day=2)
    command = ("task", "run", MERGE, "--table", table.name, "--until-done")
    *rounds, last = Cli(cluster.url).text(*command).splitlines()
    assert [line.split(":")[0] for line in rounds] == ["Round 1", "Round 2", "Round 3"]
    assert last == "Done: 3 subtask(s) completed in 3 round(s), and the plan is empty."
    table.assert_holds(DAILY_SUMS)
    assert "Nothing to schedule" in Cli(cluster.url).text(*command)


def test_until_done_stops_when_the_same_work_comes_again(cluster, new_table):
    table = new_table(schema={"primaryKeyColumns": ["page"]})
    table.load(events(days_ago(1)))
    count = f"/tables/{table.name}/keyCount"
    wait_until(lambda: table.api.get(count)["keyCount"] > 0, "the keys are counted")
    # Asked for by name, a count is always planned.
    Cli(cluster.url).fails("task", "run", KEY_COUNT, "--table", table.name, "--until-done", naming=["not converge"])


def test_until_done_is_not_done_while_work_is_waiting_or_parked(standalone):
    table = Table(standalone, make_schema("events"), make_config("events", level()))
    table.load_days([3], files_per_day=2)
    cli, command = Cli(standalone.url), ("task", "run", MERGE, "--until-done")
    task = execute(table.api, "events", {"minionInstanceTag": "absent"}).json()[table.name]
    cli.fails(*command, "--timeout", "1s", naming=[f"waiting for {task}", "--timeout has passed"])
    table.api.delete(f"/tasks/task/{task}")

    damaged = table.files()[0]
    damaged.write_bytes(b"x" * damaged.stat().st_size)
    table.api.post("/cluster/configs", {f"{MERGE}.maxAttemptsPerTask": "1"})
    cli.fails(*command, naming=["ended FAILED", damaged.stem])
    cli.fails(*command, naming=["is parked", damaged.stem, "tamp task retry"])
