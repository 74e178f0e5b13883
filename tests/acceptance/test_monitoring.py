"""Metrics as a real Prometheus scrapes them, the queries that Tamp ships, and JSON logs."""

import json
import re
from datetime import datetime

import pytest
import yaml

from api import MERGE, Api, wait_until
from drills import DrillTable
from kafka import Message, stream_parts
from kube import CHART, render
from programs import program, run
from servers import Process, free_port
from tables import Table, daily_rollup, days_ago, events, make_config, make_schema
from test_alert_rules import RULES
from test_stream_ingest import FULL, KEYED

AUTOSCALED = {
    "minionPools": {"default": {"autoscaling": {"kind": "keda"}}, "other": {"autoscaling": {"kind": "hpa"}}},
    "monitoring": {"prometheus": {"url": "http://127.0.0.1:1"}},
}


class Prometheus(Process):
    """It labels the cluster's series as the chart's ServiceMonitor does."""

    def __init__(self, cluster):
        targets = [f"127.0.0.1:{server.port}" for server in cluster.controllers + cluster.minions]
        job = {"job_name": "tamp", "static_configs": [{"targets": targets, "labels": {"namespace": "lake"}}]}
        config, address = cluster.folder / "prometheus.yaml", f"127.0.0.1:{free_port()}"
        config.write_text(yaml.safe_dump({"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]}))
        flags = [f"--config.file={config}", f"--storage.tsdb.path={cluster.folder}/tsdb"]
        command = [program("prometheus"), *flags, f"--web.listen-address={address}"]
        super().__init__(command, cluster.folder / "prometheus.log")
        self.api = Api(f"http://{address}")
        self.wait_until(
            lambda: "ready to receive" in self.log() and self.values("sum(up)") == [len(targets)], "it scrapes"
        )

    def values(self, query):
        return [float(each["value"][1]) for each in self.api.get("/api/v1/query", query=query)["data"]["result"]]


@pytest.fixture
def watch():
    """Starts a Prometheus on a cluster."""
    started = []
    yield lambda cluster: started.append(Prometheus(cluster)) or started[-1]
    for server in started:
        server.kill()


def scaling_query():
    return render(AUTOSCALED)["ScaledObject", "tamp-minion-default"]["spec"]["triggers"][0]["metadata"]["query"]


def dashboard_queries():
    panels = json.loads((CHART / "files" / "dashboard.json").read_text())["panels"]
    variables = {"$namespace": "lake", "$job": "tamp", "$table": ".*", "$__rate_interval": "1m"}
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    return [re.sub(r"\$\w+", lambda name: variables[name[0]], query) for query in queries]


def test_every_metric_that_is_named_exists_and_follows_the_conventions(own_cluster, own_kafka, watch):
    own_cluster.start_controller()
    own_cluster.start_controller()
    own_cluster.start_minion()
    api, broker, prometheus = own_cluster.api, own_kafka(), watch(own_cluster)

    files = Table(own_cluster, make_schema("files"), make_config("files", daily_rollup() | {"schedule": "0 0 3 * * ?"}))
    files.load_days([3])
    assert files.merge()
    assert files.upload("broken.csv", b"ts\nnever\n").status == 400
    topic = broker.create_topic()
    config = make_config("stream", **stream_parts(broker.stream_config(topic)), **FULL)
    stream = Table(own_cluster, make_schema("stream", **KEYED), config)
    broker.produce(topic, [*events(days_ago(3)), Message(b"{broken")])
    wait_until(lambda: "HALTED" in str(api.get(f"/tables/{stream.name}/pauseStatus")), "the stream commits and halts")
    api.wait_for_task(api.post("/tasks/schedule", taskType="KeyCountTask", tableName=stream.name)["KeyCountTask"])
    api.run_retention()
    broker.kill()

    [external] = render(AUTOSCALED)["HorizontalPodAutoscaler", "tamp-minion-other"]["spec"]["metrics"]
    alerts, shown = [rule["expr"] for rule in RULES.values()], [*dashboard_queries(), scaling_query()]
    named = set(re.findall(r"\btamp_\w+", " ".join([*alerts, *shown, external["external"]["metric"]["name"]])))
    assert len(named) > 30
    for query in [*sorted(named), *shown]:
        wait_until(lambda query=query: prometheus.values(query), f"{query} has a result")
    wait_until(lambda: prometheus.values(RULES["TampTargetDown"]["expr"]), "the outage is seen")
    firing = {name for name, rule in RULES.items() if prometheus.values(rule["expr"])}
    assert firing == {"TampStreamHalted", "TampTargetDown"}

    for server in own_cluster.controllers + own_cluster.minions:
        checked = run("promtool", "check", "metrics", input=server.api.request("GET", "/metrics").text)
        # That name is public, and so stays.
        allowed = 'tamp_unique_key_count non-histogram and non-summary metrics should not have "_count" suffix'
        assert set((checked.stdout + checked.stderr).splitlines()) <= {allowed}


def test_only_work_that_could_run_asks_for_minions(drill_cluster, own_kafka, watch):
    api, broker, query = drill_cluster.api, own_kafka(), scaling_query()
    prometheus = watch(drill_cluster)

    def wait_for_demand(count):
        wait_until(lambda: prometheus.values(query) == [count], f"the autoscaler sees {count}")

    # First, so that a scrape that shows the backlog shows both.
    DrillTable(drill_cluster, "elsewhere", subtasks=7, minionInstanceTag="large").drill()
    backlog = DrillTable(drill_cluster, "backlog", subtasks=5)
    backlog.drill()
    wait_for_demand(5)
    assert prometheus.values(RULES["TampNoMinionForWork"]["expr"]) in ([5, 7], [7, 5])
    api.post(f"/tables/{backlog.name}/pauseTasks")
    wait_for_demand(0)

    topic = broker.create_topic(partitions=2)
    Table(drill_cluster, make_schema("stream"), make_config("stream", **stream_parts(broker.stream_config(topic))))
    broker.produce(topic, events(days_ago(3)))
    wait_for_demand(2)
    broker.kill()
    wait_until(lambda: prometheus.values("sum(tamp_health_held_subtasks)") == [2], "the stream's work is held")
    assert prometheus.values(query) == [0]


def test_the_backlog_of_a_merge_is_counted_in_buckets(new_table, api):
    table = new_table(daily_rollup(bufferTimePeriod="2d"))
    table.load_days([1, 4, 5, 9], files_per_day=2)

    def buckets():
        labels = f'{{level="day",table="{table.name}",task_type="{MERGE}"}}'
        return [api.metrics()[f"tamp_task_{name}_buckets{labels}"] for name in ("pending", "delay")]

    assert buckets() == [3, 3]
    table.merge()
    assert buckets() == [0, 0]


def test_json_logs_carry_the_table_the_task_and_the_attempt(own_cluster):
    own_cluster.env["TAMP_LOG_FORMAT"] = "json"
    servers = [own_cluster.start_controller(), own_cluster.start_minion()]
    table = Table(own_cluster, make_schema("clicks"), make_config("clicks", daily_rollup()))
    table.load_days([3])
    [task] = table.merge()
    assert table.upload("odd.csv", b'ts\n"one\n\xff""two"\n').status == 400
    assert own_cluster.stop() == [0, 0]

    for server in servers:
        lines = [json.loads(line) for line in server.log_path.read_bytes().splitlines()]
        assert all(datetime.fromisoformat(line["time"]).tzinfo and line["level"] and line["message"] for line in lines)
        about = [line for line in lines if line.get("task") == task and "attempt" in line]
        assert {(line["table"], line["subtask"]) for line in about} == {(table.name, f"{task}_0")}
        assert any('"two' in line["message"] for line in lines)
