"""/openapi.json against the docs, the sources and the servers; and Pinot's smaller routes."""

import re
from datetime import UTC, datetime

import pytest
from openapi_spec_validator import OpenAPIV30SpecValidator

from api import MERGE, wait_until
from drills import DrillTable
from servers import DRILL, ROOT, Server
from tables import Table, level, make_config, make_schema


@pytest.fixture
def documents(cluster):
    return [(server, server.api.get("/openapi.json")) for server in (cluster.controller, cluster.minions[0])]


def operations(document):
    return {(method.upper(), path): each for path, item in document["paths"].items() for method, each in item.items()}


def without_names(path):
    return re.sub(r"{\w+}", "{}", path)


def documented_routes():
    """From the first cells of the tables: each path goes with the methods that stand last before it."""
    routes = set()
    for cell in re.findall(r"^\| ((?:GET|POST|PUT|DELETE)[^|]*)", (ROOT / "docs" / "rest.md").read_text(), re.M):
        for group in cell.split(";"):
            methods, paths = re.findall("[A-Z]{3,}", group.split("`")[0]), re.findall("`(.*?)`", group)
            routes |= {(method, without_names(path)) for method in methods for path in paths}
    return routes


def test_each_server_describes_itself_in_valid_openapi(documents):
    for _, document in documents:
        OpenAPIV30SpecValidator(document).validate()
        assert len({without_names(path) for path in document["paths"]}) == len(document["paths"])
    described = operations(documents[0][1])
    roles = {path: described["GET", path]["x-tamp-role"] for path in ("/health", "/tables", "/periodictask/run")}
    assert roles == {"/health": "none", "/tables": "read", "/periodictask/run": "admin"}


def test_the_docs_list_the_same_routes(documents):
    served = {(method, without_names(path)) for _, document in documents for method, path in operations(document)}
    assert documented_routes() == served


def test_the_parameters_that_handlers_read_are_those_described(documents):
    sources = "".join(
        file.read_text() for folder in ("controller/rest", "minion") for file in (ROOT / folder).glob("*.cc")
    )
    read = set(re.findall(r'Query\w*\((?:request, )?"(\w+)"', sources)) | {"batchConfigMapStr", "segmentLineageEntryId"}
    described = {
        parameter["name"]
        for _, document in documents
        for operation in operations(document).values()
        for parameter in operation.get("parameters", [])
        if parameter["in"] == "query"
    }
    assert read == described


def test_every_described_read_is_served_and_every_refusal_gives_its_reason(documents):
    refused = set()
    for server, document in documents:
        for (method, path), operation in operations(document).items():
            target = re.sub(r"{\w+}", "nothing", path)
            if "501" in operation["responses"]:
                server.api.request(method, target).assert_error(501, operation["summary"])
                refused.add(path)
            elif method == "GET":
                reply = server.api.request(method, target)
                assert reply.status in (200, 400, 404), path
                assert "there is no route" not in reply.text
    assert refused == {"/appconfigs", "/loggers", "/metrics/gauge/{name}", "/tasks/lock/forceRelease"}


def test_a_server_says_how_long_it_has_run(cluster):
    for server in (cluster.controller, cluster.minions[0]):
        uptime = int(server.api.request("GET", "/uptime").text)
        started = datetime.fromisoformat(server.api.request("GET", "/start-time").text)
        assert 0 <= uptime <= (datetime.now(UTC) - started).total_seconds() + 1


def test_minions_report_what_they_run(tmp_path):
    server = Server(tmp_path / "log", "standalone", "--data-dir", tmp_path / "data", program=DRILL)
    api, hang = server.api, tmp_path / "hang"
    hang.touch()
    try:
        task = DrillTable(server, "drilled", hangWhile=hang).drill_until_it_runs()
        subtask, [minion], workers = f"{task}_0", api.get("/instances")["instances"], "/tasks/subtask/workers/progress"

        def stats():
            return api.get("/tasks/subtask/progressStats", subtaskName=subtask)[subtask]

        wait_until(lambda: stats()["stageTimes"].get("drilling", {}).get("totalTimeMs"), "it has drilled for a while")
        assert (stats()["currentStage"], set(stats()["stageTimes"])) == ("drilling", {"starting", "drilling"})
        seen = api.get(workers, subTaskState="IN_PROGRESS", minionWorkerIds=minion)[minion][subtask]
        assert (seen["taskState"], seen["startTs"]) == ("IN_PROGRESS", stats()["startTimestamp"])
        assert [entry["status"] for entry in seen["progress"]] == ["starting", "drilling: 0 of 1"]
        assert api.get(workers, subTaskState="ERROR") == {minion: {}}
        assert api.get("/tasks/subtask/state/progress", subtaskNames="other") == {}
        running = [api.get("/tasks/summary", tenant=each)["totalRunningTasks"] for each in ("DefaultTenant", "other")]
        assert running == [1, 0]

        api.request("GET", workers, subTaskState="busy").assert_error(400, "subTaskState")
        api.request("GET", workers, minionWorkerIds="nothing").assert_error(404, "nothing")
        both = {"subtaskNames": subtask, "subTaskState": "IN_PROGRESS"}
        api.request("GET", "/tasks/subtask/state/progress", **both).assert_error(400, "not both")
        hang.unlink()
        assert api.wait_for_task(task) == "COMPLETED"
        assert api.get(workers) == {minion: {}}
    finally:
        hang.unlink(missing_ok=True)
        assert server.stop() == 0


def test_a_generator_remembers_its_latest_runs(api, new_table, cluster_config):
    table = new_table(level())
    route = f"/tasks/generator/{table.name}/{MERGE}/debug"
    assert api.get(route) == []
    api.request("GET", route, localOnly="true").assert_error(404, table.name)

    def successes():
        table.schedule()
        return api.get(route, localOnly="true")["mostRecentSuccessRunTS"]

    [first] = successes()
    wait_until(lambda: first not in successes(), "the first run is forgotten")
    table.load_days([3, 4], files_per_day=2)
    cluster_config({"minion.maxAllowedSubTasksPerTask": "1"})
    api.request("POST", "/tasks/schedule", tableName=table.name).assert_error(500)
    [record] = api.get(route)
    assert (record["tableNameWithType"], len(record["mostRecentSuccessRunTS"])) == (table.name, 5)
    [error] = record["mostRecentErrorRunMessages"].values()
    assert "maxAllowedSubTasksPerTask" in error


def test_the_scheduler_counts_its_firings(standalone):
    api, route = standalone.api, "/tasks/scheduler/information"
    assert (api.get(route)["NumberOfJobsExecuted"], api.get(route)["JobDetails"]) == (0, [])
    Table(standalone, make_schema("events"), make_config("events", level() | {"schedule": "* * * * * ?"}))
    wait_until(lambda: api.get(route)["NumberOfJobsExecuted"], "the schedule fires")
    [job] = api.get(route)["JobDetails"]
    assert job["JobKey"] == {"name": "events_OFFLINE", "group": MERGE}
    assert api.get(route)["RunningSince"] <= job["PreviousFireTime"] < job["NextFireTime"]
    api.post("/cluster/configs", {"controller.task.scheduler.enabled": "false"})
    api.request("GET", route).assert_error(404, "cron is off")
