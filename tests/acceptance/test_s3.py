"""S3 as the deep store and as a source of files, on MinIO."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from readers import S3Access, assert_readers_agree
from s3 import Minio, assert_exports
from servers import Cli, Cluster, Server, run_tamp
from tables import (
    DAILY_SUMS,
    Table,
    assert_same_rows,
    daily_rollup,
    days_ago,
    event,
    events,
    file_bytes,
    level,
    make_config,
    make_schema,
    to_arrow,
)

SCHEMA = make_schema("events")


@pytest.fixture
def s3_table(s3_cluster, table_name):
    tables = []

    def make(merge=None, schema=None, **config):
        tables.append(
            Table(s3_cluster, make_schema(table_name, **(schema or {})), make_config(table_name, merge, **config))
        )
        return tables[-1]

    yield make
    for table in tables:
        s3_cluster.api.request("DELETE", f"/tables/{table.name}")


@pytest.fixture
def source(minio):
    """A prefix with three files to load among others, and their rows in the order of their names."""
    prefix = f"s3://{minio.new_bucket()}/in put"
    parts = [to_arrow(SCHEMA, events(days_ago(3), seed=seed)) for seed in range(3)]
    for name, part in zip(["a.parquet", "b/50%+søk.parquet", "c.parquet"], parts, strict=True):
        minio.put(f"{prefix}/{name}", file_bytes(part))
    for other in ["/_SUCCESS", "/.hidden/x.parquet", "-sibling/x.parquet"]:
        minio.put(prefix + other, b"not to be read")
    return prefix, parts


def noise(count, seed):
    """Rows that take about 500 bytes each, however they are compressed."""
    rng = random.Random(seed)
    return [event(days_ago(3) + index, rng.randbytes(500).hex()) for index in range(count)]


def test_a_merged_table_is_exported_and_read_from_its_location(s3_cluster, s3_table, minio, tmp_path):
    table = s3_table(daily_rollup())
    table.load_days([3, 4], files_per_day=6)
    assert table.merge()
    snapshot = table.snapshot()
    assert snapshot["location"] == f"{s3_cluster.deep_store}/{snapshot['root']}"
    assert [len(minio.read(each["uri"])) for each in snapshot["segments"]] == [
        each["bytes"] for each in snapshot["segments"]
    ]
    assert len(snapshot["segments"]) == 2
    assert_exports(table, tmp_path, DAILY_SUMS)

    # A delete leaves the marker of the folder, as cleaning up the log does.
    log = f"{snapshot['location']}/_delta_log"
    minio.put(f"{log}/stray", b"")
    minio.files.delete_file(f"{log}/stray".removeprefix("s3://"))
    assert_readers_agree(table, s3=S3Access(minio.endpoint, minio.access_key, minio.secret_key), env=minio.env)


def test_upserts_keep_the_newest_row_of_each_key(s3_table, tmp_path):
    table = s3_table(schema={"primaryKeyColumns": ["page"]}, tableType="REALTIME", upsertConfig={"mode": "FULL"})
    for step in range(3):
        table.load([event(days_ago(3) + step, str(key), step) for key in range(step * 10, step * 10 + 30)])
    assert_exports(table, tmp_path, "FROM inputs QUALIFY row_number() OVER (PARTITION BY page ORDER BY ts DESC) = 1")


def test_a_merge_downloads_its_inputs_once_in_large_pieces(s3_table, minio, tmp_path):
    table = s3_table(level())
    for seed in range(2):
        table.load(noise(24_000, seed))
    input_bytes = sum(segment["bytes"] for segment in table.segments())
    before = minio.traffic()
    assert table.merge()
    used = minio.traffic() - before
    assert input_bytes < used["sent bytes"] < 1.1 * input_bytes
    assert used["GetObject"] < 20
    assert used["PutObjectPart"] == 3
    assert_exports(table, tmp_path)


def test_load_takes_an_object_or_a_prefix(new_table, cluster, minio, source):
    prefix, parts = source
    table, cli = new_table(), Cli(cluster.url, minio.env)
    report = cli.json("load", table.name, f"{prefix}/c.parquet", prefix)
    names = ["c.parquet", "a.parquet", "b/50%+søk.parquet"]
    assert [file["path"] for file in report["files"]] == [f"{prefix}/{name}" for name in names]
    table.loaded = parts
    table.assert_holds()

    cli.text("load", table.name, f"{prefix}/b/", "--replace")
    table.loaded = parts[1:2]
    table.assert_holds()


def test_a_source_that_cannot_be_read_loads_nothing(new_table, cluster, minio, source):
    prefix, _ = source
    table, cli = new_table(), Cli(cluster.url, minio.env)
    load = ["load", table.name, prefix]
    cli.fails(*load, f"{prefix}/typo", naming=[f"{prefix}/typo", "neither an object nor a folder"])
    cli.fails(*load, "s3://absent/key", naming=["the bucket absent does not exist", minio.endpoint])
    assert "hunter2" not in cli.fails(*load, "s3://me:hunter2@bucket/key", naming=["no credentials"]).stderr
    cli.fails(*load, "--s3-endpoint", f"{minio.endpoint}/bucket", naming=["--s3-endpoint", "no bucket or path"])
    minio.put(f"{prefix}/b/_delta_log/0.json", b"{}")
    cli.fails(*load, naming=[f"{prefix}/b", "is a Delta table"])
    assert table.segments() == []


def test_compact_reads_objects_beside_local_files(minio, source, tmp_path):
    prefix, parts = source
    local, text = (to_arrow(SCHEMA, [event(days_ago(3), name)]) for name in ("local", "text"))
    pq.write_table(local, tmp_path / "local.parquet")
    minio.put(f"{prefix}/d.csv", file_bytes(text, "csv"))
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA))
    (tmp_path / "table.json").write_text(json.dumps(make_config("events", daily_rollup())))
    words = ["compact", "--schema", "schema.json", "--table", "table.json", "--output", "out", prefix, "local.parquet"]
    result = run_tamp(*words, cwd=tmp_path, env=minio.env)
    assert result.returncode == 0, result.stderr
    assert_same_rows((tmp_path / "out").iterdir(), DAILY_SUMS, pa.concat_tables([*parts, local, text]))


@pytest.mark.parametrize(
    ("bucket", "env", "cause"),
    [
        ("absent", {}, "the bucket absent does not exist"),
        (None, {"AWS_SECRET_ACCESS_KEY": "hunter2"}, "check the AWS credentials"),
        (None, {"AWS_ACCESS_KEY_ID": "nobody"}, "check the AWS credentials"),
    ],
)
def test_a_server_with_wrong_settings_exits_with_the_cause(minio, tmp_path, bucket, env, cause):
    flags = ["--data-dir", tmp_path, "--port", 0, "--deep-store", f"s3://{bucket or minio.new_bucket()}/tamp"]
    result = run_tamp("standalone", *flags, env=minio.env | env)
    assert result.returncode == 1
    assert cause in result.stderr
    assert "hunter2" not in result.stderr
    assert minio.secret_key not in result.stderr


def test_a_minion_takes_the_endpoint_from_the_leader(zookeeper, minio, tmp_path):
    store = f"s3://{minio.new_bucket()}"
    cluster = Cluster(zookeeper, tmp_path, deep_store=store, env=minio.env)
    cluster.start_controller()
    cluster.env = minio.credentials
    cluster.start_minion()
    cluster.env = minio.env
    table = Table(cluster, SCHEMA, make_config("events"))
    table.load(events(days_ago(3)))
    assert table.snapshot()["deepStore"] == store
    assert_exports(table, tmp_path)
    assert cluster.stop() == [0, 0]


def test_https_needs_the_servers_authority(tmp_path):
    minio = Minio(tmp_path / "minio", tls=True)
    try:
        flags = ["--data-dir", tmp_path / "data", "--deep-store", f"s3://{minio.new_bucket()}/tamp"]
        flags += ["--s3-endpoint", minio.endpoint, "--s3-region", minio.region, "--s3-path-style"]
        refused = run_tamp("standalone", "--port", 0, *flags, env=minio.credentials)
        assert refused.returncode == 1
        assert "--s3-ca-file" in refused.stderr

        server = Server(tmp_path / "log", "standalone", *flags, "--s3-ca-file", minio.ca_file, env=minio.credentials)
        server.env = minio.env | {"AWS_CA_BUNDLE": str(minio.ca_file)}
        table = Table(server, SCHEMA, make_config("events"))
        table.load(events(days_ago(3)))
        assert_exports(table, tmp_path)
        assert server.stop() == 0
    finally:
        minio.kill()
