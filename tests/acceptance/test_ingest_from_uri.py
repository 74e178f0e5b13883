"""POST /ingestFromURI, and GET of a segment's file: the two routes through which a controller reads files."""

import http.client
import json
import os
from functools import partial
from urllib.parse import quote

import pytest

from api import Api
from servers import Cluster, Server, free_port, run_tamp
from tables import Table, days_ago, events, file_bytes, make_config, make_schema, to_arrow

ALLOW = "controller.ingestFromURI.allowLocalFileSystem"
ADMIN, READER = "admin-0123456789", "read-0123456789"


def ingest(table, uri, options=None, headers=None, api=None):
    query = {"tableNameWithType": table.name, "sourceURIStr": uri, "batchConfigMapStr": json.dumps(options or {})}
    return (api or table.api).request("POST", "/ingestFromURI", headers=headers, **query)


def expect_rows(table, file_format, count=50):
    """The bytes of a file that the table is about to be given."""
    table.loaded.append(to_arrow(table.schema, events(days_ago(1), count, seed=len(table.loaded))))
    return file_bytes(table.loaded[-1], file_format)


def download(server, table, segment):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    try:
        connection.request("GET", f"/segments/{quote(table.raw_name)}/{quote(segment)}", headers=server.api.headers)
        response = connection.getresponse()
        return response, response.read()
    finally:
        connection.close()


@pytest.fixture
def rooted(tmp_path):
    """A table on a standalone whose one root, named through a link, holds the server's own data too."""
    (tmp_path / "root").mkdir()
    (tmp_path / "alias").symlink_to("root")
    flags = ["--data-dir", tmp_path / "root" / "data", "--ingest-roots", tmp_path / "alias"]
    server = Server(tmp_path / "log", "standalone", *flags)
    yield Table(server, make_schema("events"), make_config("events"))
    assert server.stop() == 0


@pytest.fixture(scope="module")
def pair(zookeeper, tmp_path_factory):
    """A leader, a standby and a minion, with tokens. The root is their folder."""
    folder = tmp_path_factory.mktemp("cluster")
    env = {"TAMP_ADMIN_TOKEN": ADMIN, "TAMP_READ_TOKEN": READER, "TAMP_INGEST_ROOTS": str(folder)}
    cluster = Cluster(zookeeper, folder, env=env)
    cluster.options = {"connect": partial(Api, token=ADMIN)}
    cluster.start_controller()
    cluster.start_controller()
    cluster.start_minion()
    yield cluster
    assert cluster.stop() == [0, 0, 0]


def test_a_file_under_a_root_loads_once_and_stays(rooted, tmp_path):
    source = tmp_path / "root" / "mon day.csv"
    source.write_bytes(expect_rows(rooted, "csv"))
    (tmp_path / "root" / "latest").symlink_to(source)
    key = {"Idempotency-Key": "monday"}
    reply = ingest(rooted, source.as_uri(), headers=key).json()
    assert reply["status"] == f"Successfully ingested file into table: {rooted.name} as segment: {reply['segments'][0]}"
    for uri in (f"file:{tmp_path}/alias/latest", f"file://localhost{tmp_path}/root/data/../latest"):
        assert ingest(rooted, uri, headers=key).json()["segments"] == reply["segments"]
    rooted.assert_holds()
    assert source.exists()

    rooted.api.post("/cluster/configs", {ALLOW: "false"})
    ingest(rooted, source.as_uri()).assert_error(400, ALLOW)


def test_nothing_leads_out_of_the_roots_or_to_the_servers_secrets(rooted, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "root-beside" / "rows.csv"
    outside.parent.mkdir()
    outside.write_bytes(expect_rows(rooted, "csv"))
    (root / "file").symlink_to(outside)
    (root / "folder").symlink_to(outside.parent)
    rooted.api.post("/cluster/configs", {ALLOW: "true"})
    ways_out = ["../root-beside/rows.csv", "%2e%2e/root-beside/rows.csv", "file", "folder/rows.csv", "folder/absent"]
    for path in (outside, *(f"{root}/{way}" for way in ways_out)):
        ingest(rooted, f"file://{path}").assert_error(400, "--ingest-roots")
    ingest(rooted, f"file://{root}/absent/../file").assert_error(400)

    [marker] = (root / "data" / "deep-store" / "_tamp").glob("cluster-*")
    (root / "innocent.csv").symlink_to(marker)
    for path in (marker, root / "innocent.csv"):
        ingest(rooted, path.as_uri()).assert_error(400, "_tamp/")
    ingest(rooted, (root / "data" / "metastore" / "CURRENT").as_uri()).assert_error(400, "server's own")

    os.mkfifo(root / "pipe")
    for path in (root, root / "pipe"):
        ingest(rooted, path.as_uri()).assert_error(400, "not a regular file")
    ingest(rooted, (root / "absent").as_uri()).assert_error(404, "absent")
    for uri in ("file:rows.csv", f"file://host{outside}", f"file://{root}/a%00b"):
        ingest(rooted, uri).assert_error(400, "file:///ABSOLUTE/PATH")
    ingest(rooted, str(outside)).assert_error(400, "s3:// or file:/")
    assert rooted.segments() == []


def test_pinots_setting_opens_nothing_without_the_flag(new_table, cluster_config, tmp_path):
    table = new_table()
    (tmp_path / "rows.csv").write_bytes(expect_rows(table, "csv"))
    cluster_config({ALLOW: "true"})
    ingest(table, (tmp_path / "rows.csv").as_uri()).assert_error(400, "--ingest-roots")
    started = run_tamp("standalone", "--data-dir", tmp_path, "--port", 0, "--ingest-roots", tmp_path / "absent")
    assert started.returncode == 1
    assert "--ingest-roots" in started.stderr


def test_an_object_is_read_from_the_servers_own_s3_alone(s3_cluster, minio, table_name):
    table = Table(s3_cluster, make_schema(table_name), make_config(table_name))
    bucket = f"s3://{minio.new_bucket()}"
    uri = f"{bucket}/in/mon day.csv"
    content = expect_rows(table, "csv", count=170_000)
    assert len(content) > 4 << 20, "it has to take several reads"
    minio.put(uri, content)

    for key, value in [("endpoint", f"http://127.0.0.1:{free_port()}"), ("region", "a.b"), ("secretKey", "hunter2")]:
        refusal = ingest(table, uri, {f"input.fs.prop.{key}": value})
        refusal.assert_error(400, f"input.fs.prop.{key}")
        assert value not in refusal.text
    ingest(table, minio.list(f"{s3_cluster.deep_store}/_tamp")[0]).assert_error(400, "_tamp/")
    ingest(table, f"{bucket}/in/../in/mon day.csv").assert_error(400, "'..'")
    ingest(table, f"{bucket}/in/").assert_error(400, "folder")
    ingest(table, f"{bucket}/absent.csv").assert_error(404, "absent.csv")

    options = {"inputFormat": "csv", "input.fs.className": "org.apache.pinot.plugin.filesystem.S3PinotFS"}
    options |= {"input.fs.prop.region": minio.region, "input.fs.prop.endpoint": minio.endpoint}
    assert ingest(table, uri, options).json()["rows"] == 170_000
    [segment] = table.segments()
    assert download(s3_cluster.controller, table, segment["name"])[1] == minio.read(segment["uri"])
    table.api.delete(f"/tables/{table.name}")


def test_a_standby_serves_both_routes_to_an_admin_alone(pair):
    standby = pair.controllers[1]
    table, reader = Table(standby, make_schema("events"), make_config("events")), Api(standby.url, READER)
    source = pair.folder / "rows.parquet"
    source.write_bytes(expect_rows(table, "parquet"))
    ingest(table, source.as_uri(), api=reader).assert_error(403, "admin")
    [segment] = ingest(table, source.as_uri()).json()["segments"]
    table.assert_holds()

    for controller in pair.controllers:
        response, content = download(controller, table, segment)
        assert content == table.files()[0].read_bytes()
        metadata = reader.get(f"/segments/events/{segment}/metadata")
        assert response.headers["ETag"] == f'"{metadata["segment.crc"]}"'
        Api(controller.url, READER).request("GET", f"/segments/events/{segment}").assert_error(403, "admin")
        controller.api.request("GET", "/segments/events/nothing").assert_error(404, "nothing")
    assert segment in reader.get("/segments/events/zkmetadata")


def test_a_damaged_file_never_downloads_as_a_whole_one(pair):
    standby = pair.controllers[1]
    table = Table(standby, make_schema('sø"k;'), make_config('sø"k;'))
    [name] = table.load(events(days_ago(1)))
    response, content = download(standby, table, name)
    assert response.headers["Content-Disposition"] == f'attachment; filename="{quote(name)}.parquet"'

    [file] = table.files()
    file.write_bytes(content[:-1] + b"x")
    table.api.request("GET", f"/segments/{quote(table.name)}/{quote(name)}").assert_error(500, "damaged", "checksum")
    file.write_bytes(content + bytes(9 << 20))
    with pytest.raises(http.client.IncompleteRead):
        download(standby, table, name)
