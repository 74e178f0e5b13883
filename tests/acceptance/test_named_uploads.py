"""POST /segments."""

import gzip
import tarfile

from tables import days_ago, events
from versions import UPSERT, Versions, keyed_rows, partitioned

FIRST, SECOND = (events(days_ago(3), seed=seed) for seed in range(2))


def test_a_name_is_refreshed_on_the_senders_terms(new_table):
    table = new_table()
    versions = Versions(table)
    assert versions.upload("day.1", FIRST).json()["segments"] == ["day.1"]
    crc = table.api.get(f"/segments/{table.name}/day.1/metadata")["segment.crc"]
    versions.upload("day.1", SECOND, allowRefresh="false").assert_error(409, "allowRefresh")
    versions.upload("day.1", SECOND, {"If-Match": "1"}).assert_error(409, "If-Match")
    versions.upload("day.1", SECOND, {"If-Match": "soon"}).assert_error(400, "If-Match")
    versions.assert_shows(FIRST)
    versions.upload("other", SECOND, {"If-Match": crc}, route="/v2/segments", segmentName="day.1").json()
    assert table.segment_names() == {"day.1"}
    versions.assert_shows(SECOND)


def test_a_refresh_takes_every_partition_of_the_earlier_upload(new_table):
    table = new_table(tableIndexConfig=partitioned(2))
    versions = Versions(table)
    assert versions.upload("day", keyed_rows(range(20), 1)).json()["segments"] == ["day__0", "day__1"]
    assert versions.upload("day", keyed_rows([1], 2)).json()["segments"] == ["day"]
    versions.assert_shows(keyed_rows([1], 2))


def test_an_upsert_table_takes_a_name_once_but_answers_a_repeat(new_table):
    versions = Versions(new_table(**UPSERT))
    rows, key = keyed_rows(range(3), 1), {"Idempotency-Key": "once"}
    for _ in range(2):
        assert versions.upload("day", rows, key).json()["segments"] == ["day"]
    versions.upload("night", rows, key).assert_error(409, "Idempotency-Key")
    versions.upload("day", keyed_rows(range(3), 2)).assert_error(409, "another name")
    versions.assert_shows(rows)


def test_bad_uploads_are_refused_by_cause(new_table, api):
    table = new_table()
    versions = Versions(table)
    for name in ("../up", "a b", ".hidden", "søk", "x" * 201):
        versions.upload("fine", FIRST, segmentName=name).assert_error(400, "segmentName", "cannot name a segment")
    versions.upload("a b", FIRST).assert_error(400, "the file's name")
    versions.upload("fine", FIRST, tableType="REALTIME").assert_error(404, "REALTIME")
    versions.upload("fine", FIRST, {"UPLOAD_TYPE": "METADATA"}).assert_error(400, "UPLOAD_TYPE")
    tarball = gzip.compress(tarfile.TarInfo("metadata.properties").tobuf())
    for name in ("segment.tar.gz", "segment"):
        api.post_file("/segments", name, tarball, tableName=table.name).assert_error(400, "Parquet", "CSV")
    api.post_file("/segments", "a.csv", b"ts\n1\n").assert_error(400, "tableName")
    assert table.snapshot()["version"] == 0
