"""A table that a join feeds, seeded streams for it, and the same join in SQL."""

import itertools
import json
import random

import pyarrow as pa

from api import wait_until
from kafka import Message
from tables import Table, assert_same_rows, column, days_ago, make_config, make_schema

JOIN = "StreamJoinTask"
START = days_ago(3)
SECOND = 1000
WINDOW, GRACE = 20 * SECOND, 10 * SECOND
SIDES = ("left", "right")
OWN_HEADER = {"left": "campaign", "right": "device"}
COLUMNS = {
    "dimensionFieldSpecs": [
        *(column(f"{side}_id", "LONG") for side in SIDES),
        *(column(name, "STRING") for name in ("shared", "__key", "__header$trace", "__header$campaign")),
        *(column(name, "STRING") for name in ("__header$device", "__header$tamp.join.headers")),
    ],
    "metricFieldSpecs": [],
}
RECORD = pa.schema(
    {"side": pa.string(), "id": pa.int64(), "part": pa.int32(), "key": pa.string(), "ts": pa.int64()}
    | {"keeps_headers": pa.bool_()}
)


def join_sql(join_type, on_time_only=False):
    """`clock` is the largest timestamp that a record's partition has had. Records on time make a plain window join."""
    in_time = f"r.clock <= l.ts + {WINDOW + GRACE} AND l.clock <= r.ts + {WINDOW + GRACE}"
    return f"""
        WITH records AS (
            SELECT *, max(ts) OVER (PARTITION BY side, part ORDER BY id) AS clock,
                   CASE WHEN keeps_headers THEN side || id END AS header
            FROM inputs)
        SELECT l.id AS left_id, r.id AS right_id, coalesce(l.side, r.side) AS shared, coalesce(l.key, r.key) AS __key,
               coalesce(l.header, r.header) AS "__header$trace", l.header AS "__header$campaign",
               r.header AS "__header$device", NULL::VARCHAR AS "__header$tamp.join.headers", coalesce(l.ts, r.ts) AS ts
        FROM (FROM records WHERE side = 'left') l {"FULL" if join_type == "outer" else join_type}
        JOIN (FROM records WHERE side = 'right') r
        ON l.key = r.key AND abs(l.ts - r.ts) <= {WINDOW} AND {"true" if on_time_only else in_time}"""


def join_config(name, kafka, topics, settings=None, **parts):
    block = {
        "broker.list": kafka.address,
        "left.topic": topics["left"],
        "right.topic": topics["right"],
        "changelog.topic": f"{topics['left']}-changelog",
        "joinType": "outer",
        "windowPeriod": "20s",
        "gracePeriod": "10s",
        "commitInterval": "0s",
        "idlePeriod": "1h",
    } | (settings or {})
    return make_config(name, task={"taskTypeConfigsMap": {JOIN: block}}, **parts)


class JoinTable(Table):
    def __init__(self, host, name, kafka, settings=None, partitions=1, **parts):
        self.kafka, self.partition_count = kafka, partitions
        self.topics = {side: kafka.create_topic(partitions=partitions) for side in SIDES}
        self.records, self.ids, self.now = [], itertools.count(), START
        super().__init__(host, make_schema(name, **COLUMNS), join_config(name, kafka, self.topics, settings, **parts))
        self.block = self.config["task"]["taskTypeConfigsMap"][JOIN]

    def change(self, settings):
        self.block |= settings
        self.save_config().json()

    def record(self, side, key, ts, keeps_headers=True, part=None):
        keeps_headers &= self.block.get("store.format") != "PLAIN"
        part = int(key[1:]) % self.partition_count if part is None else part
        return {"side": side, "id": next(self.ids), "part": part, "key": key, "ts": ts, "keeps_headers": keeps_headers}

    def seeded(self, seed, count, longest_delay=3 * (WINDOW + GRACE)):
        """Times are whole seconds, so that records share them and meet windows' very edges."""
        rng, records = random.Random(seed), []
        for _ in range(count):
            self.now += SECOND * (rng.random() < 0.1)
            ts = self.now - rng.randrange(0, (longest_delay if rng.random() < 0.1 else GRACE) + 1, SECOND)
            key = f"k{rng.randrange(4) if rng.random() < 0.1 else rng.randrange(600)}"
            records.append(self.record(rng.choice(SIDES), *((key, ts) if rng.random() < 0.99 else (None, ts, True, 0))))
        return records

    def send(self, records):
        """One topic after the other, so that the join meets them far from their order in time."""
        for side in SIDES:
            self.kafka.produce(self.topics[side], [self.message(each) for each in records if each["side"] == side])
        self.records += records

    @staticmethod
    def message(record):
        side, tag = record["side"], f"{record['side']}{record['id']}"
        value = {f"{side}_id": record["id"], "shared": side}
        return Message(value, record["key"], record["part"], {"trace": tag, OWN_HEADER[side]: tag}, record["ts"])

    def close_windows(self):
        """Records with no key wait for nothing, but they move the clocks."""
        self.now += 3600 * SECOND
        self.send([self.record(side, None, self.now, part=p) for side in SIDES for p in range(self.partition_count)])

    def status(self):
        return self.api.get(f"/tables/{self.name}/pauseStatus")

    def states(self):
        stored = self.api.get(f"/tasks/{JOIN}/{self.name}/metadata")["simpleFields"]
        return [json.loads(state) for _, state in sorted(stored.items())]

    def waiting(self):
        return sum(state["waitingRecords"] for state in self.states())

    def wait_until_read(self):
        ends = {
            (topic, p): end for topic in self.topics.values() for p, end in enumerate(self.kafka.end_offsets(topic))
        }

        def offsets():
            return {(each["topic"], each["partition"]): each["nextOffset"] for each in self.status()["partitions"]}

        wait_until(lambda: offsets() == ends, f"{self.name} has read {ends}", timeout=120)

    def subtasks(self):
        tasks = self.api.get(f"/tasks/{JOIN}/{self.name}/state")
        replies = (self.api.request("GET", f"/tasks/task/{task}/debug", verbosity=1) for task in tasks)
        return [each for reply in replies if reply.status != 404 for each in reply.json().get("subtaskInfos", [])]

    def wait_for_failure(self, *causes):
        def has_failed():
            return any(all(cause in (each.get("info") or "") for cause in causes) for each in self.subtasks())

        wait_until(has_failed, f"a subtask fails, naming {causes}")

    def assert_joined(self, **options):
        self.wait_until_read()
        wait_until(lambda: self.waiting() == 0, "every window has closed")
        inputs = pa.Table.from_pylist(self.records, RECORD)
        assert_same_rows(self.files(), join_sql(self.block["joinType"], **options), inputs)
