"""RealtimeToOfflineSegmentsTask: each row of a REALTIME table reaches its OFFLINE twin once."""

import pytest

from api import MERGE, wait_until
from kafka import stream_parts
from readers import assert_readers_agree
from s3 import assert_exports
from servers import Cli
from tables import (
    DAILY_SUMS,
    DAY,
    HOUR,
    Table,
    daily_rollup,
    days_ago,
    event,
    events,
    level,
    make_config,
    make_schema,
    tasks,
    to_arrow,
)
from versions import UPSERT, partitioned

MOVE = "RealtimeToOfflineSegmentsTask"
MINOR = "MinorCompactionTask"
DUE = f"FROM inputs WHERE ts < {days_ago(5)}"


def twins(host, name, move=None, offline=None, **realtime):
    """They share their record of what was loaded."""
    config = make_config(name, **({"tableType": "REALTIME", "task": tasks(**{MOVE: move or {}})} | realtime))
    source = Table(host, make_schema(name), config)
    target = Table(host, make_schema(name), make_config(name, **(offline or {})))
    target.loaded = source.loaded
    return source, target


@pytest.fixture
def make_twins(cluster, table_name):
    yield lambda **settings: twins(cluster, table_name, **settings)
    cluster.api.request("DELETE", f"/tables/{table_name}", ignoreActiveTasks="true")


def watermark(source):
    return int(source.api.get(f"/tasks/{MOVE}/{source.name}/metadata")["simpleFields"]["watermarkMs"])


def end_with_a_recent_row(source):
    source.load([event(days_ago(0))])


def test_windows_move_in_turn_and_late_rows_follow(make_twins):
    source, target = make_twins(offline={"tableIndexConfig": partitioned(2)})
    source.load(events(days_ago(9), span=2 * DAY) + events(days_ago(6)) + events(days_ago(1)))
    source.load(events(days_ago(8), seed=1))
    end_with_a_recent_row(source)

    source.merge_once(MOVE)
    target.assert_holds(f"FROM inputs WHERE ts < {days_ago(8)}")
    assert watermark(source) == days_ago(8)
    assert len(source.run_until_done(MOVE)) == 2
    assert watermark(source) == days_ago(5)
    assert sorted(source.skipped(MOVE).values()) == ["ALREADY_MOVED", "WITHIN_BUFFER", "WITHIN_BUFFER"]
    assert {
        (each["startTimeMs"] // DAY - each["endTimeMs"] // DAY, each["partition"]) for each in target.segments()
    } == {
        (0, 0),
        (0, 1),
    }

    source.load(events(days_ago(12), seed=2) + events(days_ago(8), seed=2))
    assert source.results(*source.run_until_done(MOVE)) == [{"rowsMoved": "100"}]
    target.assert_holds(DUE)
    source.assert_holds()
    assert len(assert_readers_agree(target)) == 250


def test_nothing_moves_twice_after_compaction_purge_undelete_or_a_reset(make_twins):
    source, target = make_twins()
    for seed in range(9):
        source.load(events(days_ago(9), span=3 * DAY, seed=seed))
    end_with_a_recent_row(source)
    source.merge_once(MOVE)

    source.set_task(MINOR).json()
    wait_until(lambda: len(source.segments()) < 4, "the segments are compacted")
    del source.config["task"]["taskTypeConfigsMap"][MINOR]
    source.set_task("PurgeTask", purgeFilter=f"page = 'cart' AND ts >= {days_ago(8)}").json()
    source.run_until_done("PurgeTask")
    source.merge_once(MOVE)
    source.api.delete(f"/segments/{source.raw_name}", type="REALTIME", segments=sorted(source.segment_names()))
    Cli(source.api.url).text("table", "undelete", source.name, "--since", "1h")
    source.api.delete(f"/tasks/{MOVE}/{source.name}/metadata")
    end_with_a_recent_row(source)
    source.run_until_done(MOVE)

    target.assert_holds(f"{DUE} AND NOT (page = 'cart' AND ts >= {days_ago(8)})")


def test_a_rollup_keeps_the_last_value_when_late_rows_are_merged_in(make_twins):
    last = {"revenue.aggregationType": "lastWithTime"}
    source, target = make_twins(
        move={"mergeType": "rollup", "roundBucketTimePeriod": "1d", **last}, offline={"merge": daily_rollup() | last}
    )
    source.load([event(days_ago(9) + hour * HOUR, revenue=hour) for hour in (3, 20)])
    end_with_a_recent_row(source)
    source.run_until_done(MOVE)
    source.load([event(days_ago(9) + 10 * HOUR, revenue=10)])
    source.run_until_done(MOVE)
    target.merge()

    assert target.rows("clicks", "revenue", "ts") == [(3, 20, days_ago(9))]


def test_a_stream_moves_on_its_schedule_while_a_minion_and_the_leader_die(own_cluster, kafka):
    own_cluster.start_controller()
    own_cluster.start_controller()
    doomed = own_cluster.start_minion()
    own_cluster.start_minion()
    topic = kafka.create_topic(partitions=2)
    move = {"schedule": "* * * * * ?", "mergeType": "rollup", "roundBucketTimePeriod": "1d"}
    offline = {"merge": daily_rollup()}
    source, target = twins(own_cluster, "events", move, offline, **stream_parts(kafka.stream_config(topic)))

    def produce(seed):
        rows = events(days_ago(9), 300, span=4 * DAY, seed=seed)
        kafka.produce(topic, rows + [event(days_ago(0))] * 4)
        source.loaded.append(to_arrow(source.schema, rows))

    def moved_clicks():
        reply = target.api.request("GET", f"/tables/{target.name}/snapshot")
        return reply.status == 200 and sum(clicks for (clicks,) in target.rows("clicks"))

    produce(0)
    wait_until(target.segments, "a window has moved")
    produce(1)
    doomed.kill()
    own_cluster.controllers[0].kill()
    produce(2)
    expected = sum(sum(data["clicks"].to_pylist()) for data in source.loaded)
    wait_until(lambda: moved_clicks() >= expected, "all rows have moved", timeout=120)

    target.merge()
    target.assert_holds(DAILY_SUMS)


def test_rows_move_between_tables_on_s3(s3_cluster, table_name, tmp_path):
    source, target = twins(s3_cluster, table_name)
    source.load(events(days_ago(7), span=2 * DAY))
    end_with_a_recent_row(source)
    source.run_until_done(MOVE)
    assert_exports(target, tmp_path, DUE)
    s3_cluster.api.delete(f"/tables/{table_name}")


def test_what_could_move_a_row_twice_or_nowhere_is_refused(new_table, api):
    source = new_table(tableType="REALTIME", task=tasks(**{MOVE: {}}))
    source.load(events(days_ago(9)))

    source.set_task(MERGE, **level()).assert_error(400, MERGE, MOVE)
    adhoc = {"taskType": MERGE, "tableName": source.name, "taskConfigs": level()}
    api.request("POST", "/tasks/execute", adhoc).assert_error(400, MERGE, MOVE)
    del source.config["task"]["taskTypeConfigsMap"][MERGE]
    source.set_task(MOVE, collectorType="sum").assert_error(400, "mergeType", "'sum'")
    source.set_task(MOVE, bucketTimePeriod="1w").assert_error(400, "bucketTimePeriod")
    api.request("POST", "/tasks/schedule", taskType=MOVE, tableName=source.name).assert_error(
        500, f"{source.raw_name}_OFFLINE, which does not exist"
    )
    new_table().set_task(MOVE).assert_error(400, "REALTIME")
    new_table(tableType="REALTIME", **UPSERT).set_task(MOVE).assert_error(400, "upsert")
