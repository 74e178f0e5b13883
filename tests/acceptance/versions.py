"""The lineage routes of one table, and a judge of what its readers see."""

import re
import tempfile

from servers import run_tamp
from tables import assert_same_rows, days_ago, event, file_bytes, to_arrow

KEYED = {"primaryKeyColumns": ["page"]}
UPSERT = {"schema": KEYED, "upsertConfig": {"mode": "FULL"}}
# The tests give later rows more clicks, which is how DuckDB breaks a tie.
LATEST = "FROM inputs QUALIFY row_number() OVER (PARTITION BY page ORDER BY ts DESC, clicks DESC) = 1"


def keyed_rows(keys, clicks, ts=None):
    return [event(ts or days_ago(3), page=f"page{key}", clicks=clicks) for key in keys]


def partitioned(count):
    function = {"functionName": "Murmur", "numPartitions": count}
    return {"segmentPartitionConfig": {"columnPartitionMap": {"page": function}}}


def key_gauges(api, table):
    """tamp_unique_key_count by (version_role, replica_type)."""
    gauges = {}
    for name, value in api.metrics().items():
        labels = dict(re.findall(r'(\w+)="([^"]*)"', name))
        if name.startswith("tamp_unique_key_count{") and labels["table"] == table.name:
            gauges[labels["version_role"], labels["replica_type"]] = value
    return gauges


class Versions:
    """`try_start`, `upload`, `end` and `revert` return any reply."""

    def __init__(self, table):
        self.table = table

    def call(self, route, body=None, method="POST", **query):
        return self.table.api.request(method, f"/segments/{self.table.raw_name}/{route}", body, type="OFFLINE", **query)

    def try_start(self, old, new, **query):
        body = {"segmentsFrom": sorted(old), "segmentsTo": list(new), "customMap": {"job": "nightly"}}
        return self.call("startReplaceSegments", body, **query)

    def start(self, old, new, **query):
        return self.try_start(old, new, **query).json()["segmentLineageEntryId"]

    def upload(self, name, rows, headers=None, route="/segments", **query):
        content = file_bytes(to_arrow(self.table.schema, rows))
        return self.table.api.post_file(
            route, f"{name}.parquet", content, headers, tableName=self.table.raw_name, **query
        )

    def end(self, entry, body=None, **query):
        return self.call("endReplaceSegments", body, segmentLineageEntryId=entry, **query)

    def revert(self, entry, **query):
        return self.call("revertReplaceSegments", segmentLineageEntryId=entry, **query)

    def stage(self, old, **uploads):
        entry = self.start(old, uploads)
        for name, rows in uploads.items():
            self.upload(name, rows).json()
        return entry

    def replace(self, old, **uploads):
        entry = self.stage(old, **uploads)
        self.end(entry).assert_empty()
        return entry

    def entries(self):
        reply = self.call("lineage", method="GET")
        assert reply.status == 200
        return reply.json()["lineageEntries"] if reply.text else {}

    def states(self):
        return {entry: about["state"] for entry, about in self.entries().items()}

    def assert_shows(self, rows, query="FROM inputs"):
        """Reads the listed files, or an export where they hold hidden rows."""
        inputs = to_arrow(self.table.schema, rows)
        if "upsertConfig" not in self.table.config:
            assert_same_rows(self.table.files(), query, inputs)
            return
        with tempfile.TemporaryDirectory() as folder:
            output = f"{folder}/rows.parquet"
            result = run_tamp("export", self.table.name, "--controller", self.table.api.url, "--output", output)
            assert result.returncode == 0, result.stderr
            assert_same_rows([output], query, inputs)
