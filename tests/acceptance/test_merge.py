"""What a merge makes of the rows, judged by DuckDB's answer over the same inputs."""

import datetime
import json

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from api import MERGE, wait_until
from tables import DAILY_SUMS, DAY, HOUR, Table, column, daily_rollup, days_ago, event, events, level, time_column


def test_concat_keeps_every_row_in_a_file_per_day(new_table):
    table = new_table(level())
    table.load_days([5, 4, 3])
    table.load(events(days_ago(4), seed=9), "csv")
    table.assert_holds()

    assert len(table.merge()) == 1

    table.assert_holds()
    assert sorted((s["mergeLevel"], s["rows"]) for s in table.segments()) == [("day", 150), ("day", 150), ("day", 200)]
    assert set(table.skipped().values()) == {"ALREADY_MERGED"}


def test_rollup_is_shared_by_both_minions(cluster, new_table):
    table = new_table(daily_rollup())
    table.load_days(range(3, 13), files_per_day=2)

    [task] = table.merge()

    table.assert_holds(DAILY_SUMS)
    assert len(table.segments()) == 10
    participants = {subtask["participant"] for subtask in cluster.api.subtasks(task)}
    assert participants == {cluster.instance_id(minion) for minion in cluster.minions}


def test_min_and_max_skip_nulls(new_table):
    table = new_table(daily_rollup() | {"clicks.aggregationType": "min", "revenue.aggregationType": "MAX"})
    table.load_days([3])
    table.load([event(days_ago(3), page="unpaid", revenue=None)] * 2)
    table.merge()
    table.assert_holds(DAILY_SUMS.replace("sum(clicks)", "min(clicks)").replace("sum(revenue)", "max(revenue)"))


def test_first_and_last_remember_the_time_that_rounding_removed(new_table):
    aggregations = {"clicks.aggregationType": "firstWithTime", "revenue.aggregationType": "lastWithTime"}
    table = new_table(daily_rollup() | aggregations)
    table.load([event(days_ago(3, hour), clicks=hour, revenue=hour) for hour in (12, 20, 8)])
    table.merge()
    assert table.rows("clicks", "revenue") == [(8, 20)]

    table.load([event(days_ago(3, 10), clicks=10, revenue=10)])
    table.merge()
    assert table.rows("clicks", "revenue") == [(8, 20)]

    table.load([event(days_ago(3, hour), clicks=hour, revenue=hour) for hour in (22, 1)])
    table.merge()
    assert table.rows("clicks", "revenue", "ts") == [(1, 22, days_ago(3))]


def test_dedup_keeps_one_of_each_row(new_table):
    table = new_table(level(merge_type="dedup"))
    rows = events(days_ago(3))
    table.load(rows + rows[:5])
    table.load([*rows[20:], rows[0] | {"clicks": -1}], "csv")
    table.merge()
    table.assert_holds("SELECT DISTINCT * FROM inputs")


def test_hours_are_rolled_up_first_and_days_once_past_their_buffer(new_table):
    hours = level("hour", "rollup", "1h", roundBucketTimePeriod="1h")
    table = new_table(hours | daily_rollup(bufferTimePeriod="5d"))
    for day in (9, 2):
        for hour in (1, 1, 7):
            table.load(events(days_ago(day, hour), span=HOUR))

    table.merge()

    assert sorted(segment["mergeLevel"] for segment in table.segments()) == ["day", "hour", "hour"]
    step = f"(CASE WHEN ts < {days_ago(5)} THEN {DAY} ELSE {HOUR} END)"
    table.assert_holds(DAILY_SUMS.replace(str(DAY), step))


def test_a_bucket_inside_its_buffer_waits(new_table):
    table = new_table(level(bufferTimePeriod="3d"))
    [recent] = table.load(events(days_ago(2)))
    assert table.merge() == []
    assert table.skipped() == {recent: "WITHIN_BUFFER"}


def test_partitions_are_kept_apart(new_table):
    partitions = {"columnPartitionMap": {"user": {"functionName": "Modulo", "numPartitions": 3}}}
    table = new_table(
        level(),
        schema={"dimensionFieldSpecs": [column("user", "INT")]},
        tableIndexConfig={"segmentPartitionConfig": partitions},
    )
    for _ in range(2):
        assert len(table.load([event(days_ago(3), user=user) for user in range(-5, 20)])) == 3

    table.merge()

    table.assert_holds()
    held = {
        s["partition"]: {user % 3 for user in pq.read_table(s["uri"])["user"].to_pylist()} for s in table.segments()
    }
    assert held == {0: {0}, 1: {1}, 2: {2}}
    assert len(table.segments()) == 3


def test_a_file_that_spills_over_days_is_cut_at_their_edges(new_table):
    table = new_table(daily_rollup())
    table.load_days([6, 5, 3], files_per_day=1)
    table.load(events(days_ago(6, 20), count=300, span=2 * DAY))

    table.merge()

    table.assert_holds(DAILY_SUMS)
    spans = sorted((segment["startTimeMs"], segment["endTimeMs"]) for segment in table.segments())
    assert spans == [(days_ago(day), days_ago(day)) for day in (6, 5, 4, 3)]


def test_late_rows_join_a_day_that_was_rolled_up_long_ago(new_table):
    table = new_table(daily_rollup())
    table.load([event(days_ago(9, 1), "x", 3), event(days_ago(9, 2), "x", 7)])
    table.load([event(days_ago(5), "x", 1)])
    table.merge()
    assert table.rows("ts", "page", "clicks") == [(days_ago(9), "x", 10), (days_ago(5), "x", 1)]

    table.load([event(days_ago(9, 23), "x", 4)])
    table.merge()
    assert table.rows("ts", "page", "clicks") == [(days_ago(9), "x", 14), (days_ago(5), "x", 1)]


def test_a_sum_that_would_overflow_stays_exact_in_two_rows(new_table):
    table = new_table(daily_rollup())
    table.load([event(days_ago(3), clicks=2**63 - 1)])
    table.load([event(days_ago(3), clicks=1)])
    table.merge()
    clicks = [value for (value,) in table.rows("clicks")]
    assert (len(clicks), sum(clicks)) == (2, 2**63)


def test_segments_of_an_older_schema_gain_the_new_columns(api, new_table):
    table = new_table(level())
    table.load(events(days_ago(3)))
    table.schema["dimensionFieldSpecs"].append(column("device", "STRING", defaultNullValue="unknown"))
    table.schema["metricFieldSpecs"].append(column("views", "INT"))
    api.put(f"/schemas/{table.raw_name}", table.schema)
    table.load([event(days_ago(3), device="phone", views=2)])

    table.merge()

    table.assert_holds("SELECT * REPLACE (coalesce(device, 'unknown') AS device) FROM inputs")
    assert len(table.segments()) == 1


def test_multi_value_dimensions_are_compared_whole(new_table):
    tags = column("tags", "STRING", singleValueField=False)
    table = new_table(daily_rollup(), schema={"dimensionFieldSpecs": [tags]})
    for _ in range(2):
        table.load([event(days_ago(3), tags=value) for value in (["a", "b"], ["b", "a"], ["ab"], ["a"], None)])
    table.merge()
    table.assert_holds(DAILY_SUMS.replace("page, country", "tags"))


def test_erased_dimensions_no_longer_divide_groups(new_table):
    table = new_table(daily_rollup(eraseDimensionValues="country"))
    table.load_days([3])
    table.merge()
    table.assert_holds(DAILY_SUMS.replace("country", "NULL::VARCHAR AS country"))


def test_output_is_sorted_and_split(new_table):
    table = new_table(level(maxNumRecordsPerSegment="60"), tableIndexConfig={"sortedColumn": ["clicks"]})
    table.load_days([3])
    table.merge()
    table.assert_holds()
    parts = sorted(pq.read_table(file)["clicks"].to_pylist() for file in table.files())
    assert sorted(map(len, parts)) == [30, 60, 60]
    clicks = [value for part in parts for value in part]
    assert clicks == sorted(clicks)


def formatted(pattern, offset_hours=0):
    zone = datetime.timezone(datetime.timedelta(hours=offset_hours))
    return lambda ms: datetime.datetime.fromtimestamp(ms / 1000, zone).strftime(pattern)


@pytest.mark.parametrize(
    ("data_type", "time_format", "write"),
    [
        ("INT", "5:MINUTES:EPOCH", lambda ms: ms // 300_000),
        ("LONG", "EPOCH|NANOSECONDS", lambda ms: ms * 1_000_000),
        ("TIMESTAMP", "TIMESTAMP", lambda ms: datetime.datetime.fromtimestamp(ms / 1000, datetime.UTC)),
        ("LONG", "SIMPLE_DATE_FORMAT|yyyyMMddHH", lambda ms: int(formatted("%Y%m%d%H")(ms))),
        ("STRING", "1:DAYS:SIMPLE_DATE_FORMAT:yyyy-MM-dd HH:mm tz(Asia/Tokyo)", formatted("%Y-%m-%d %H:%M", 9)),
    ],
)
def test_time_is_rounded_in_the_format_of_its_column(new_table, data_type, time_format, write):
    table = new_table(daily_rollup(), schema={"dateTimeFieldSpecs": [time_column(data_type, time_format)]})
    table.load([event(write(days_ago(day, hour))) for day, hour in [(4, 0), (4, 23), (3, 5)]])
    table.merge()
    assert table.rows("ts", "clicks") == [(write(days_ago(4)), 2), (write(days_ago(3)), 1)]


def test_a_realtime_table_without_a_stream_is_fed_by_files(new_table):
    table = new_table(daily_rollup(), tableType="REALTIME")
    table.load_days([3])
    table.merge()
    table.assert_holds(DAILY_SUMS)


def test_a_cron_schedule_merges_unasked(api, new_table):
    table = new_table(daily_rollup())
    table.load_days([3])
    table.set_merge(schedule="* * * * * ?")

    wait_until(lambda: len(table.segments()) == 1, "the schedule has merged the table")

    table.assert_holds(DAILY_SUMS)
    [debug] = api.get(f"/tasks/{MERGE}/{table.name}/debug").values()
    assert debug["triggeredBy"] == "CRON_TRIGGER"


def test_pinot_user_fact_events_load_and_merge(cluster, public_data):
    folder = public_data / "pinot" / "userFactEvents"
    schema = json.loads((folder / "userFactEvents_schema.json").read_text())
    config = json.loads((folder / "userFactEvents_offline_table_config.json").read_text())
    config["segmentsConfig"]["timeColumnName"] = "ts"
    config["task"] = {"taskTypeConfigsMap": {MERGE: level("year", bucket="365d")}}
    table = Table(cluster, schema, config)
    for file in sorted(folder.glob("*.csv")):
        table.upload(file.name, file.read_bytes(), options={"inputFormat": "csv"}).json()
        table.loaded.append(pyarrow.csv.read_csv(file))

    table.merge()

    table.assert_holds()
    assert {segment["mergeLevel"] for segment in table.segments()} == {"year"}
    users = [set(pq.read_table(file)["userUUID"].to_pylist()) for file in table.files()]
    assert len(users) <= 8
    assert sum(map(len, users)) == len(pa.concat_tables(table.loaded)["userUUID"].unique())
    cluster.api.delete(f"/tables/{table.name}")
