"""Retention: what the merge passes over, what the retention manager removes, and when files go."""

import pytest

from api import wait_until
from tables import DAILY_SUMS, column, daily_rollup, days_ago, event, events, file_bytes, level, to_arrow

FALLBACK = "controller.retentionManager.enableCreationTimeFallback"


def keep(value, unit="DAYS", **others):
    return {"retentionTimeUnit": unit, "retentionTimeValue": str(value), **others}


@pytest.fixture
def retention_pass(api, new_table):
    """Runs the retention manager, and returns once it has been over every table.

    A run gives no sign of its end, so each of two is awaited through a segment that it has to remove.
    """
    witness = new_table(segments=keep(1))

    def run():
        for _ in range(2):
            witness.load([event(days_ago(9))])
            api.run_retention()
            wait_until(lambda: not witness.segments(), "the retention manager has run")

    return run


def test_the_merge_passes_over_what_is_near_retention_until_the_buffer_is_corrected(new_table):
    table = new_table(daily_rollup() | {"retentionExpiryBufferPeriod": "20d"}, segments=keep(30))
    old = table.load(events(days_ago(15))) + table.load(events(days_ago(15), seed=1))
    table.load_days([4])

    table.merge()
    assert {name for name, reason in table.skipped().items() if reason == "NEAR_RETENTION"} == set(old)
    assert len(table.segments()) == 3

    table.set_merge(retentionExpiryBufferPeriod="2d")
    assert table.planned() == set(old)
    table.merge()
    table.assert_holds(DAILY_SUMS)


@pytest.mark.parametrize(
    ("retention", "buffer", "key"),
    [
        ("ten", "1d", "retentionTimeValue"),
        ("0", "1d", "retentionTimeValue"),
        ("-3", "1d", "retentionTimeValue"),
        ("10", "10d", "retentionExpiryBufferPeriod"),
    ],
)
def test_the_filter_fails_open_with_one_warning(cluster, new_table, retention, buffer, key):
    table = new_table(level() | {"retentionExpiryBufferPeriod": buffer}, segments=keep(retention))
    table.load_days([20], files_per_day=4)
    log_start = len(cluster.controller.log())

    plan = table.plan()
    assert table.planned() == table.segment_names()
    assert len(plan["warnings"]) == 1
    assert key in plan["warnings"][0]

    table.merge_once()
    lines = cluster.controller.log()[log_start:].splitlines()
    assert len([line for line in lines if key in line and table.name in line]) == 1, lines
    assert len(table.segments()) == 1


def test_a_malformed_buffer_counts_as_zero(new_table):
    table = new_table(level() | {"retentionExpiryBufferPeriod": "a week"}, segments=keep(10))
    [expired] = table.load(events(days_ago(12)))
    [live] = table.load(events(days_ago(8)))
    assert table.skipped() == {expired: "NEAR_RETENTION"}
    assert table.planned() == {live}
    assert ["retentionExpiryBufferPeriod" in warning for warning in table.plan()["warnings"]] == [True]


def test_creation_time_stands_in_for_an_invalid_end_only_while_the_cluster_says_so(
    api, new_table, cluster_config, retention_pass
):
    table = new_table(level(), segments=keep(1, "MILLISECONDS"), ingestionConfig={"segmentTimeValueCheck": False})
    [segment] = table.load([event(1234)])
    retention_pass()
    assert table.skipped().get(segment) != "NEAR_RETENTION"

    cluster_config({FALLBACK: "true"})
    assert table.skipped() == {segment: "NEAR_RETENTION"}

    api.delete(f"/cluster/configs/{FALLBACK}")
    retention_pass()
    assert table.skipped().get(segment) != "NEAR_RETENTION"
    assert table.segment_names() == {segment}

    cluster_config({FALLBACK: "TRUE"})
    retention_pass()
    assert table.segments() == []


def test_the_manager_removes_whole_expired_segments_and_keeps_their_files_for_a_while(new_table, retention_pass):
    table = new_table(segments=keep(10))
    table.load(events(days_ago(12)))
    [expired_file] = table.files()
    straddling = table.load([event(days_ago(30)), event(days_ago(2))])

    retention_pass()

    assert table.segment_names() == set(straddling)
    assert expired_file.exists()


@pytest.mark.parametrize("segments", [keep(0), keep("1d"), {}, keep(1, segmentPushType="REFRESH")])
def test_the_manager_spares_a_table_with_no_usable_retention(new_table, retention_pass, segments):
    table = new_table(segments=segments)
    table.load(events(days_ago(400)))
    retention_pass()
    table.assert_holds()


@pytest.mark.parametrize("short_period", ["deletedSegmentsRetentionPeriod", "replacedSegmentsRetentionPeriod"])
def test_files_are_deleted_after_their_own_period(api, new_table, retention_pass, cluster_config, short_period):
    cluster_config({"controller.sweeper.minGracePeriod": "1s"})
    table = new_table(daily_rollup(), segments=keep(10, **{short_period: "1s"}))
    table.load_days([12], files_per_day=2)
    expired = set(table.files())
    table.loaded.clear()
    table.load_days([3])
    replaced = set(table.files()) - expired
    table.merge()
    going, staying = (expired, replaced) if short_period.startswith("deleted") else (replaced, expired)

    def gone():
        api.run_retention()
        return not any(file.exists() for file in going)

    wait_until(gone, "the files are deleted")
    retention_pass()
    assert all(file.exists() for file in staying)
    table.assert_holds(DAILY_SUMS)


def test_shortening_retention_needs_force_if_much_would_expire(new_table, retention_pass):
    table = new_table(segments=keep(100))
    table.load(events(days_ago(60), count=5))
    table.load(events(days_ago(30), count=45))
    recent = table.load(events(days_ago(3), count=50))

    table.config["segmentsConfig"] |= keep(50)
    table.save_config().json()

    table.config["segmentsConfig"] |= keep(10)
    table.save_config().assert_error(409, "force")
    retention_pass()
    assert len(table.segments()) == 2

    table.save_config(force="true").json()
    retention_pass()
    assert table.segment_names() == set(recent)


@pytest.mark.parametrize("file_format", ["parquet", "csv"])
def test_a_file_with_no_times_is_refused_and_not_taken_for_old(new_table, file_format):
    time = column("ts", "LONG", format="EPOCH", granularity="DAYS", defaultNullValue=0)
    table = new_table(schema={"dateTimeFieldSpecs": [time]}, segments=keep(7))
    content = file_bytes(to_arrow(table.schema, [event(None)] * 3), file_format)
    table.upload(f"timeless.{file_format}", content).assert_error(400, "timeless", "ts")
    assert table.segments() == []
