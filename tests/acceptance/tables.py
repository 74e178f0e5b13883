"""Tables under test, the files that go into them, and DuckDB as the judge of what comes out."""

import io
import random
import time
from pathlib import Path
from urllib.parse import quote

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from api import MERGE

HOUR = 3_600_000
DAY = 24 * HOUR
TODAY = int(time.time() * 1000) // DAY * DAY

ARROW_TYPES = {
    "INT": pa.int32(),
    "LONG": pa.int64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "STRING": pa.string(),
    "BYTES": pa.binary(),
    "TIMESTAMP": pa.timestamp("ms", "UTC"),
}


def days_ago(days, hour=0):
    """Epoch milliseconds."""
    return TODAY - days * DAY + int(hour * HOUR)


def column(name, data_type, **settings):
    return {"name": name, "dataType": data_type, **settings}


def time_column(data_type="LONG", time_format="1:MILLISECONDS:EPOCH"):
    return column("ts", data_type, format=time_format, granularity="1:MILLISECONDS")


def make_schema(name, **parts):
    """The columns page, country, clicks, revenue and ts, unless `parts` replaces a list of them."""
    return {
        "schemaName": name,
        "dimensionFieldSpecs": [column("page", "STRING"), column("country", "STRING")],
        "metricFieldSpecs": [column("clicks", "LONG"), column("revenue", "DOUBLE")],
        "dateTimeFieldSpecs": [time_column()],
        **parts,
    }


def make_config(name, merge=None, segments=None, **parts):
    """`merge` is the MergeRollupTask block, and `segments` adds to segmentsConfig."""
    return {
        "tableName": name,
        "tableType": "OFFLINE",
        "segmentsConfig": {"timeColumnName": "ts", **(segments or {})},
        "task": {"taskTypeConfigsMap": {} if merge is None else {MERGE: merge}},
        **parts,
    }


def tasks(**blocks):
    """The `task` argument of make_config."""
    return {"taskTypeConfigsMap": blocks}


def level(name="day", merge_type="concat", bucket="1d", **settings):
    """One level of a MergeRollupTask block."""
    keys = {"mergeType": merge_type, "bucketTimePeriod": bucket, "maxNumParallelBuckets": "100", **settings}
    return {f"{name}.{key}": value for key, value in keys.items()}


def daily_rollup(**settings):
    return level("day", "rollup", roundBucketTimePeriod="1d", **settings)


# What daily_rollup() makes of the default columns.
DAILY_SUMS = f"""SELECT page, country, sum(clicks) AS clicks, sum(revenue) AS revenue, ts // {DAY} * {DAY} AS ts
                 FROM inputs GROUP BY ALL"""


def event(ts, page="home", clicks=1, **others):
    return {"page": page, "country": "SE", "clicks": clicks, "revenue": 0.5, "ts": ts, **others}


def events(start, count=50, span=DAY, seed=0):
    """Rows of the default columns in [start, start + span). Revenues are quarters, so their sums are exact."""
    rng = random.Random(f"{(start - TODAY)} {seed}")
    return [
        event(
            start + rng.randrange(span),
            page=rng.choice(["home", "cart", "søk", 'a "b", c']),
            clicks=rng.randrange(100),
            country=rng.choice(["SE", "BR", None]),
            revenue=rng.choice([None, rng.randrange(400) / 4, rng.randrange(400) / 4]),
        )
        for _ in range(count)
    ]


def fields_of(schema):
    kinds = ("dimensionFieldSpecs", "metricFieldSpecs", "dateTimeFieldSpecs")
    return [field for kind in kinds for field in schema.get(kind, [])]


def to_arrow(schema, rows):
    def arrow_type(field):
        single = ARROW_TYPES[field["dataType"]]
        return single if field.get("singleValueField", True) else pa.list_(single)

    return pa.Table.from_pylist(rows, pa.schema((field["name"], arrow_type(field)) for field in fields_of(schema)))


def file_bytes(data, file_format="parquet"):
    out = io.BytesIO()
    (pq.write_table if file_format == "parquet" else pyarrow.csv.write_csv)(data, out)
    return out.getvalue()


def assert_same_rows(files, query, inputs):
    """The Parquet files hold exactly the rows of `query`, which reads the Arrow table `inputs`."""
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'UTC'")
        db.register("inputs", inputs)
        db.execute(f"CREATE TABLE expected AS {query}")
        assert db.sql("SELECT count(*) > 0 FROM expected").fetchall() == [(True,)]
        stored = db.read_parquet([str(file) for file in files], union_by_name=True)
        columns = db.table("expected").columns
        assert {name for name in stored.columns if not name.startswith("__tamp_")} == set(columns)
        stored.select(*(f'"{name}"' for name in columns)).create("actual")
        missing = pa.table(db.sql("FROM expected EXCEPT ALL FROM actual LIMIT 5")).to_pylist()
        extra = pa.table(db.sql("FROM actual EXCEPT ALL FROM expected LIMIT 5")).to_pylist()
        assert (missing, extra) == ([], [])


class Table:
    """A table on `host`, which is anything with an `api`. It remembers the rows that were loaded."""

    def __init__(self, host, schema, config, exists=False):
        self.host = host
        self.schema = schema
        self.config = config
        self.raw_name = schema["schemaName"]
        self.name = f"{self.raw_name}_{config['tableType']}"
        self.loaded = []
        if not exists:
            self.api.post("/schemas", schema)
            self.api.post("/tables", config)

    @property
    def api(self):
        return self.host.api

    def save_config(self, **query):
        return self.api.request("PUT", f"/tables/{quote(self.name)}", self.config, **query)

    def set_merge(self, **settings):
        self.config["task"]["taskTypeConfigsMap"][MERGE] |= settings
        self.save_config().json()

    def upload(self, file_name, content, **options):
        return self.api.upload(self.name, file_name, content, **options)

    def load(self, rows, file_format="parquet"):
        """Returns the names of the new segments."""
        data = to_arrow(self.schema, rows)
        reply = self.upload(f"part-{len(self.loaded)}.{file_format}", file_bytes(data, file_format)).json()
        assert reply["rows"] == len(rows)
        self.loaded.append(data)
        return reply["segments"]

    def load_days(self, days, files_per_day=3):
        for day in days:
            for seed in range(files_per_day):
                self.load(events(days_ago(day), seed=seed))

    def snapshot(self):
        return self.api.get(f"/tables/{quote(self.name)}/snapshot")

    def segments(self):
        return self.snapshot()["segments"]

    def segment_names(self):
        return {segment["name"] for segment in self.segments()}

    def files(self):
        return [Path(segment["uri"]) for segment in self.segments()]

    def rows(self, *columns):
        return sorted(
            tuple(row[name] for name in columns) for file in self.files() for row in pq.read_table(file).to_pylist()
        )

    def assert_holds(self, query="FROM inputs"):
        assert_same_rows(self.files(), query, pa.concat_tables(self.loaded, promote_options="permissive"))

    def plan(self, task_type=MERGE):
        return self.api.get(f"/tables/{quote(self.name)}/plan", taskType=task_type)

    def planned(self):
        return {name for subtask in self.plan()["subtasks"] for name in subtask["segments"]}

    def skipped(self, task_type=MERGE):
        return {skip["segment"]: skip["reason"] for skip in self.plan(task_type)["skipped"]}

    def schedule(self, task_type=MERGE):
        """Returns the task's name, which is empty if there was no work."""
        reply = self.api.post("/tasks/schedule", taskType=task_type, tableName=self.name)
        assert reply["generationErrors"] == reply["schedulingErrors"] == ""
        return reply[task_type]

    def merge_once(self, task_type=MERGE):
        task = self.schedule(task_type)
        if task:
            assert self.api.wait_for_task(task) == "COMPLETED", self.api.subtasks(task)
        return task

    def merge(self):
        return self.run_until_done(MERGE)

    def run_until_done(self, task_type):
        """Returns the tasks that it took."""
        names = []
        while task := self.merge_once(task_type):
            names.append(task)
            assert len(names) < 20, f"{task_type} does not converge"
        return names

    def set_task(self, task_type, **settings):
        self.config["task"]["taskTypeConfigsMap"][task_type] = settings
        return self.save_config()

    def results(self, *task_names):
        return [subtask["result"] for task in task_names for subtask in self.api.subtasks(task)]
