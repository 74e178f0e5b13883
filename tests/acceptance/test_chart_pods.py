"""The packaged binary, started exactly as the chart says."""

import json
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest

from api import MERGE, wait_until
from kube import example_values
from kubelet import Node
from programs import make_certificate
from tables import DAILY_SUMS, Table, assert_same_rows, daily_rollup, make_config, make_schema

SMALL = {"replicas": 1, "slots": 1}


@pytest.fixture
def node(release, unpacked_tarball, tmp_path):
    node = Node(release, tmp_path, unpacked_tarball)
    yield node
    node.kill()


def declared(**merge):
    return {"schema": make_schema("clicks"), "config": make_config("clicks", daily_rollup() | merge)}


def merged_table(node, token, declaration):
    """Loads and merges the table that the hook made, through the last controller."""
    api = node.pods_of("controller")[-1].api(token)
    table = Table(SimpleNamespace(api=api), **declaration, exists=True)
    table.load_days([3, 4])
    assert table.merge()
    assert len(table.segments()) == 2
    return table


def test_the_defaults_make_a_cluster_that_merges_and_sits_out_an_outage(node, release):
    values = {"minionDefaults": SMALL, "zookeeper": {"sessionTimeout": "4s"}, "tables": {"clicks": declared()}}
    values["tables"] |= example_values("s3")["tables"]
    node.apply(values)
    tokens = release.secret("tamp-auth")
    table = merged_table(node, tokens["admin-token"], declared())
    assert table.api.get("/tables") == {"tables": ["clicks", "events"]}
    volume = node.claim("tamp-deep-store")
    files = [volume / file.relative_to("/deep-store") for file in table.files()]
    assert_same_rows(files, DAILY_SUMS, pa.concat_tables(table.loaded))

    [minion] = node.pods_of("minion")
    assert minion.api().request("GET", "/metrics").status == 401
    assert minion.api(tokens["read-token"]).metrics()["tamp_minion_memory_limit_bytes"] == 1638 << 20
    assert any(json.loads(line).get("table") == table.name for line in minion.log().splitlines())

    servers = [minion, *node.pods_of("controller")]
    for member in node.pods_of("zookeeper"):
        member.freeze()
    wait_until(lambda: not any(pod.passes("readiness") for pod in servers), "no pod is ready")
    assert all(pod.passes("liveness") and pod.passes("startup") for pod in servers)
    for member in node.pods_of("zookeeper"):
        member.thaw()
    node.wait_until_ready()

    # Every server is replaced, and has to log in to ZooKeeper as before.
    values["tables"]["clicks"] = declared(schedule="0 0 3 * * ?")
    node.apply(values | {"logFormat": "text"})
    assert not any(pod.is_running() for pod in servers)
    config = table.api.get("/tables/clicks")["OFFLINE"]
    assert config["task"]["taskTypeConfigsMap"][MERGE]["schedule"] == "0 0 3 * * ?"
    assert len(table.segments()) == 2


def test_s3_tls_a_tagged_pool_and_secrets_of_ones_own(node, release, zookeeper, minio, tmp_path):
    domain = f"{release.namespace}.svc"
    names = [f"tamp-controller.{domain}", f"*.tamp-controllers.{domain}", f"*.tamp-minions.{domain}"]
    release.add_secret("tamp-tls", make_certificate(tmp_path, names))
    # `kubectl create secret --from-file` keeps a file's last line break.
    secrets = {"admin-token": "admin-of-test\n", "read-token": "reader-of-test\n", "zk-auth": "tamp:password"}
    release.add_secret("tamp-tokens", secrets)
    release.add_secret("s3-credentials", minio.credentials)
    values = example_values("everything")
    values["deepStore"]["s3"] |= {"uri": f"s3://{minio.new_bucket()}/tamp", "endpoint": minio.endpoint}
    values["deepStore"]["s3"]["region"] = minio.region
    values["zookeeper"]["external"] = zookeeper.address
    values["monitoring"]["prometheus"]["url"] = "http://127.0.0.1:1"
    declaration = declared(minionInstanceTag="large")
    values["tables"] = {"clicks": {part: json.dumps(document) for part, document in declaration.items()}}
    node.apply(values)

    table = merged_table(node, "admin-of-test", declaration)
    files = [tmp_path / f"{segment['name']}.parquet" for segment in table.segments()]
    for segment, file in zip(table.segments(), files, strict=True):
        file.write_bytes(minio.files.open_input_file(segment["uri"].removeprefix("s3://")).read())
    assert_same_rows(files, DAILY_SUMS, pa.concat_tables(table.loaded))
    [task] = table.api.get(f"/tasks/{MERGE}/tasks")
    assert {each["participant"] for each in table.api.subtasks(task)} == {
        f"Minion_tamp-minion-large-0.tamp-minions.{domain}_9514"
    }
    # Both controllers answer, so the standby reaches the leader by the name in the certificate.
    assert all(pod.api("reader-of-test").get("/tables")["tables"] for pod in node.pods_of("controller"))
    assert all(Path(pod.folder / "scratch" / "work").is_dir() for pod in node.pods_of("minion"))


def test_a_table_that_is_refused_fails_the_install_and_its_job_says_why(node, zookeeper):
    values = {"zookeeper": {"external": zookeeper.address}, "controller": {"replicas": 1}, "minionDefaults": SMALL}
    result = node.try_apply(values | {"tables": {"clicks": declared(**{"day.mergeType": "blend"})}})
    assert result.returncode != 0
    assert "tamp-tables" in result.stderr
    [job] = node.jobs.values()
    assert "clicks.config.json" in job.log()
    assert "blend" in job.log()
