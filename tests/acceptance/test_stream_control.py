"""An operator pauses, moves, resumes and flushes a table's streams, over REST and with `tamp stream`."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

import pytest

from api import wait_until
from health_server import HealthServer, metric, wait_for_status
from kafka import Message, stream_parts
from servers import Cli, start_standalone
from tables import HOUR, Table, assert_same_rows, days_ago, event, make_config, make_schema, to_arrow

INGEST = "StreamIngestTask"
RARE_COMMITS = {"stream.commit.interval": "1h"}
# Each fetch waits in vain for more bytes than it may bring, and then brings one batch.
SLOW_READS = {
    "stream.kafka.consumer.prop.max.partition.fetch.bytes": "1",
    "stream.kafka.consumer.prop.fetch.min.bytes": "100000",
    "stream.kafka.consumer.prop.fetch.wait.max.ms": "200",
}


def numbered(numbers):
    return [event(days_ago(1), clicks=number) for number in numbers]


def call(table, route, **query):
    return table.api.request("GET" if route == "pauseStatus" else "POST", f"/tables/{table.name}/{route}", **query)


def status(table):
    return call(table, "pauseStatus").json()


def of_partitions(table, key):
    return [partition[key] for partition in status(table)["partitions"]]


def wait_for(table, key, values):
    wait_until(lambda: of_partitions(table, key) == values, f"{key} is {values}")


def assert_holds(table, numbers):
    assert_same_rows(table.files(), "FROM inputs", to_arrow(table.schema, numbered(numbers)))


def table_on(host, *streams):
    return Table(host, make_schema("clicks"), make_config("clicks", **stream_parts(*streams)))


def topic_of_single_records(kafka, count):
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(range(count)), producer=kafka.new_producer({"batch.num.messages": 1}))
    return topic


def wait_until_reading(table):
    """Returns the task, once its subtask has read a record."""
    [task] = wait_until(lambda: table.api.get(f"/tasks/{INGEST}/{table.name}/state"), "a subtask is planned")

    def has_read():
        [entries] = table.api.get(f"/tasks/subtask/{task}/progress").values()
        return isinstance(entries, list) and any(entry.get("done") for entry in entries)

    wait_until(has_read, "it has read a record")
    return task


def read_at_full_speed(table):
    [stream] = table.config["ingestionConfig"]["streamIngestionConfig"]["streamConfigMaps"]
    for key in SLOW_READS:
        del stream[key]
    table.save_config().json()


def test_a_pause_commits_what_a_running_subtask_has_read_and_survives_a_restart(kafka, standalone, tmp_path):
    topic = topic_of_single_records(kafka, 500)
    table = table_on(standalone, kafka.stream_config(topic, SLOW_READS))
    task = wait_until_reading(table)
    reply = call(table, "pauseConsumption", comment="moving house").json()
    assert (reply["pauseFlag"], reply["reasonCode"], reply["comment"]) == (True, "ADMINISTRATIVE", "moving house")
    assert table.api.wait_for_task(task) == "COMPLETED"
    paused = status(table)
    [partition] = paused["partitions"]
    read = partition["nextOffset"]
    assert 0 < read < 100, "it did not stop early: a subtask's own time limit allows 150 of these reads"
    assert_holds(table, range(read))
    assert paused["consumingSegments"] == []
    assert (partition["state"], partition["reason"], partition["lag"]) == ("PAUSED", "moving house", 500 - read)

    read_at_full_speed(table)
    assert standalone.stop() == 0
    table.host = start_standalone(tmp_path)
    try:
        wait_until(lambda: status(table) == paused, "the new leader has looked at the topic")
        assert table.api.post("/tasks/schedule", taskType=INGEST, tableName=table.name)[INGEST] == ""
        assert call(table, "resumeConsumption").json()["pauseFlag"] is False
        wait_for(table, "nextOffset", [500])
        assert_holds(table, range(500))
    finally:
        assert table.host.stop() == 0


def test_a_subtask_that_loses_its_minion_during_a_pause_is_not_tried_again(kafka, own_cluster):
    own_cluster.start_controller()
    minion = own_cluster.start_minion()
    table = table_on(own_cluster, kafka.stream_config(topic_of_single_records(kafka, 100), SLOW_READS))
    task = wait_until_reading(table)
    minion.kill()
    assert len(call(table, "pauseConsumption").json()["consumingSegments"]) == 1
    own_cluster.start_minion()
    table.api.wait_for_task(task)
    assert [subtask["state"] for subtask in table.api.subtasks(task)] == ["DROPPED"]
    assert table.segments() == []


def hours_ago(hours):
    return int(time.time() * 1000) - hours * HOUR


@pytest.mark.parametrize(
    ("place", "offset"), [("lastConsumed", 2), ("SMALLEST", 0), ("largest", 6), ("3", 3), ("5h", 4), ("{instant}", 5)]
)
def test_reading_resumes_from_the_chosen_place(kafka, new_table, place, offset):
    place = place.format(instant=datetime.fromtimestamp(hours_ago(3) / 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))
    topic = kafka.create_topic()
    messages = [Message(row, timestamp=hours_ago(12 - 2 * row["clicks"])) for row in numbered(range(6))]
    kafka.produce(topic, messages[:2])
    table = new_table(**stream_parts(kafka.stream_config(topic)))
    wait_for(table, "nextOffset", [2])
    call(table, "pauseConsumption").json()
    kafka.produce(topic, messages[2:])

    call(table, "resumeConsumption", consumeFrom=place).json()
    kafka.produce(topic, numbered([6]))
    call(table, "forceCommit").json()
    wait_for(table, "nextOffset", [7])
    assert_holds(table, [0, 1, *range(offset, 7)])


def test_force_commit_takes_the_chosen_partitions_and_lag_shows_the_rest(api, kafka, new_table):
    topic = kafka.create_topic(partitions=2)
    kafka.produce(topic, numbered(range(2)))
    table = new_table(**stream_parts(kafka.stream_config(topic, RARE_COMMITS)))
    wait_for(table, "nextOffset", [1, 1])  # A partition's first commit does not wait for the interval.
    kafka.produce(topic, numbered(range(2, 8)))

    reply = call(table, "forceCommit", partitions="1").json()
    path = f"/tables/forceCommitStatus/{reply.pop('forceCommitJobId')}"
    assert reply == {"forceCommitStatus": "SUCCESS", "jobMetaZKWriteStatus": "SUCCESS"}
    wait_until(lambda: api.get(path)["numberOfSegmentsYetToBeCommitted"] == 0, "the job is done")
    assert_holds(table, [0, 1, 3, 5, 7])
    lags = [metric(api, "tamp_stream_lag_offsets", table=table.name, topic=topic, partition=each) for each in (0, 1)]
    assert lags == of_partitions(table, "lag") == [3, 0]
    assert metric(api, "tamp_stream_records_total", table=table.name) == 5

    assert [each["lag"] for each in Cli(api.url).json("stream", "commit", table.raw_name)["partitions"]] == [0, 0]
    assert_holds(table, range(8))


def test_a_commit_waits_for_a_minion_and_outlives_the_leader(kafka, own_cluster):
    leader = own_cluster.start_controller()
    own_cluster.flags += ["--log-level", "debug"]
    standby = own_cluster.start_controller()
    topic = kafka.create_topic()
    kafka.produce(topic, numbered(range(3)))
    table = table_on(own_cluster, kafka.stream_config(topic, RARE_COMMITS))
    job = call(table, "forceCommit").json()["forceCommitJobId"]
    waiting = table.api.get(f"/tables/forceCommitStatus/{job}")
    assert (waiting["numberOfSegmentsYetToBeCommitted"], waiting["segmentsYetToBeCommitted"]) == (1, [f"{topic}-0"])
    [segment] = status(table)["consumingSegments"]
    assert call(table, "forceCommit", segments=segment).status == 200
    Cli(leader.url).fails("stream", "commit", "clicks", "--timeout", "1s", naming=["1 partition yet to commit"])

    with ThreadPoolExecutor() as pool:
        commit = pool.submit(Cli(standby.url).json, "stream", "commit", "clicks")
        wait_until(lambda: "forceCommitStatus" in standby.log(), "the command waits")
        assert leader.stop() == 0
        wait_until(lambda: table.api.metrics()["tamp_leader"] == 1, "the standby leads")
        own_cluster.start_minion()
        assert [each["nextOffset"] for each in commit.result()["partitions"]] == [3]
    assert_holds(table, range(3))


def test_bad_requests_are_refused_and_change_nothing(api, kafka, new_table):
    table = new_table(**stream_parts(kafka.stream_config(kafka.create_topic(partitions=2))))
    wait_for(table, "lag", [0, 0])
    fresh = status(table)
    assert fresh.items() >= {"pauseFlag": False, "consumingSegments": [], "comment": "", "timestamp": ""}.items()
    call(table, "resumeConsumption", consumeFrom="smallest", partitions=0).assert_error(409, "pause")
    call(table, "forceCommit", partitions=0, segments="a").assert_error(400, "not both")
    call(table, "forceCommit", partitions=2).assert_error(400, "partition 2")
    call(table, "forceCommit", segments="a").assert_error(400, "'a'")
    api.request("GET", "/tables/forceCommitStatus/none").assert_error(404, "'none'")
    assert status(table) == fresh

    paused = call(table, "pauseConsumption").json()
    assert metric(api, "tamp_stream_consumption_paused", table=table.name) == 1
    for query, code, cause in [
        ({"consumeFrom": "yesterday"}, 400, "'yesterday'"),
        ({"consumeFrom": "-1", "partitions": 0}, 400, "'-1'"),
        ({"consumeFrom": "5"}, 400, "one partition"),
        ({"partitions": "0,x"}, 400, "'x'"),
        ({"partition": "0"}, 400, "unknown parameter"),
        ({"partitions": "7"}, 404, "partition 7"),
        ({"topic": "other"}, 404, "'other'"),
    ]:
        call(table, "resumeConsumption", **query).assert_error(code, cause)
    call(table, "forceCommit").assert_error(409, "paused")
    assert status(table) == paused

    offline = new_table()
    for route in ("pauseStatus", "pauseConsumption", "resumeConsumption", "forceCommit"):
        call(offline, route).assert_error(400, "reads no stream")
    api.request("POST", "/tables/missing/pauseConsumption").assert_error(404, "missing")


def test_the_commands_show_why_partitions_stand_still_and_move_them_on(api, kafka, new_table):
    cli = Cli(api.url)
    topic = kafka.create_topic(partitions=2)
    table = new_table(**stream_parts(kafka.stream_config(topic, RARE_COMMITS)))
    name = table.raw_name
    wait_for(table, "nextOffset", [0, 0])  # Records that go before its first look are not lost to it.
    shown = cli.text("stream", "pause", name, "--comment", "a & b")
    assert re.match(r"Consumption +paused since \S+Z\nComment +a & b\n", shown)
    kafka.produce(topic, [*numbered([0]), b"{broken", *numbered([1])], partition=0)
    kafka.produce(topic, numbered(range(10, 15)), partition=1)
    kafka.delete_records(topic, before=3, partition=1)
    cli.fails("stream", "commit", name, naming=["is paused"])
    cli.fails("stream", "resume", name, "--from", "2", naming=["--from: ", "--partitions"])
    cli.fails("stream", "resume", name, "--from", "smallest", "--partitions", ",", naming=["--partitions is empty"])

    cli.text("stream", "resume", name)
    cli.fails("stream", "commit", name, naming=["is halted"])
    wait_for(table, "state", ["HALTED", "HALTED"])
    bad, lost = (re.split(r"  +", line) for line in cli.text("stream", "status", name).splitlines()[-2:])
    assert bad[:-1] == [topic, "0", "HALTED", "1", "3", "2", "-", "0"]
    assert bad[-1].startswith("BAD_RECORD: the record at offset 1")
    assert lost[:-1] == [topic, "1", "HALTED", "0", "5", "5", "0-2", "0"]
    assert lost[-1].startswith("OFFSETS_LOST")
    assert cli.json("stream", "status", name) == status(table)
    assert metric(api, "tamp_stream_halted_partitions", table=table.name) == 2

    cli.text("stream", "resume", name, "--topic", topic, "--partitions", "0", "--from", "2")
    assert of_partitions(table, "state") == ["CONSUMING", "HALTED"]
    cli.text("stream", "resume", name, "--from", "smallest")
    cli.text("stream", "commit", name)
    assert_holds(table, [0, 1, 13, 14])
    assert "moved nothing" in cli.run("stream", "resume", name, "--from", "smallest").stderr
    assert of_partitions(table, "nextOffset") == [3, 5]


def test_an_unhealthy_url_pauses_partitions_until_it_is_back(api, kafka, new_table, cluster_config):
    cluster_config({"health.probe.intervalSeconds": 1})
    topic = kafka.create_topic(partitions=2)
    with HealthServer() as web:
        endpoint = web.endpoint()
        task = {"taskTypeConfigsMap": {INGEST: {"healthCheckUrls": endpoint.url}}}
        table = new_table(**stream_parts(kafka.stream_config(topic)), task=task)
        wait_for(table, "lag", [0, 0])
        endpoint.answer(503)
        wait_for(table, "reasonCode", ["OUTAGE", "OUTAGE"])
        kafka.produce(topic, numbered(range(3)), partition=0)
        waited = Cli(api.url).fails("stream", "commit", table.name, "--timeout", "1s", naming=["--timeout"])
        assert (
            f"warning: 1 partition yet to commit: {topic}-0 is paused (OUTAGE: BROKER {endpoint.url}" in waited.stderr
        )
        target = wait_for_status(api, endpoint.url, "UNHEALTHY")
        assert (target["heldSubtasks"], target["pausedPartitions"]) == (1, 2)
        assert metric(api, "tamp_health_paused_partitions", address=endpoint.url) == 2

        endpoint.answer(200)
        wait_for(table, "state", ["CONSUMING", "CONSUMING"])
        wait_for(table, "nextOffset", [3, 0])
        assert_holds(table, range(3))


def test_with_either_switch_off_a_broker_error_is_an_ordinary_failure(api, own_kafka, new_table, cluster_config):
    kafka = own_kafka()
    for monitor in (False, True):
        cluster_config(
            {
                "health.monitor.enabled": monitor,
                "health.partitionPause.enabled": not monitor,
                "health.probe.intervalSeconds": 1,
            }
        )
        settings = SLOW_READS | {"stream.kafka.fetch.timeout.millis": "1500"}
        table = new_table(**stream_parts(kafka.stream_config(topic_of_single_records(kafka, 200), settings)))
        wait_until_reading(table)
        kafka.freeze()
        wait_until(partial(metric, api, "tamp_attempts_failed_total", table=table.name), "an attempt fails")
        assert "OUTAGE" not in of_partitions(table, "reasonCode")
        target = wait_for_status(api, kafka.address, "UNHEALTHY" if monitor else "HEALTHY")
        assert target["pausedPartitions"] == 0

        kafka.thaw()
        read_at_full_speed(table)
        wait_for(table, "nextOffset", [200])
        assert_holds(table, range(200))
