"""Tokens, TLS, the ZooKeeper login, secrets and limits."""

import base64
import json
import socket
import ssl
from functools import partial
from urllib.parse import quote

import pytest

from api import Api, wait_until
from drills import DrillTable
from s3 import make_certificate
from servers import DRILL, TAMP, Cli, Cluster, Process, run_tamp
from tables import Table, days_ago, events, make_config, make_schema

ADMIN, READER, LOGIN = "admin-0123456789", "viewer:read-0123456789", "tamp:zk-0123456789"
MASK = "*****"


@pytest.fixture(scope="module")
def locked(zookeeper, tmp_path_factory):
    """Two controllers and a minion, with all three locks."""
    folder = tmp_path_factory.mktemp("cluster")
    certificate = make_certificate(folder / "tls")
    (folder / "tokens").write_text(f"admin {ADMIN}\nread {READER}\n")
    settings = {"TOKENS_FILE": folder / "tokens", "ZK_AUTH": LOGIN, "LOG_LEVEL": "debug", "TLS_CA": certificate}
    settings |= {"TLS_CERT": certificate, "TLS_KEY": folder / "tls" / "private.key"}
    cluster = Cluster(zookeeper, folder, env={f"TAMP_{key}": str(value) for key, value in settings.items()})
    cluster.connect = partial(Api, tls=ssl.create_default_context(cafile=certificate))
    cluster.options = {"program": DRILL, "connect": partial(cluster.connect, token=ADMIN)}
    cluster.servers = [cluster.start_controller(), cluster.start_controller(), cluster.start_minion()]
    yield cluster
    assert cluster.stop() == [0, 0, 0]
    for server in cluster.servers:
        assert "0123456789" not in server.log()


def test_every_server_asks_for_a_token_on_all_but_its_health(locked):
    for server in locked.servers:
        assert server.url.startswith("https://")
        nobody = locked.connect(server.url)
        assert nobody.is_healthy()
        for path in ("/metrics", "/tables", "/tasks/subtask/progress", "/no/such/route", "/health/targets"):
            nobody.request("GET", path).assert_error(401, "token is required")
        locked.connect(server.url, ADMIN[:-1]).request("GET", "/metrics").assert_error(401, "not valid")
        basic = {"Authorization": "Basic " + base64.b64encode(READER.encode()).decode()}
        assert nobody.request("GET", "/metrics", headers=basic).status == 200


def test_a_reader_changes_nothing(locked):
    for controller in locked.controllers:
        reader = locked.connect(controller.url, READER)
        assert "tables" in reader.get("/tables")
        for method, path in [("POST", "/cluster/configs"), ("DELETE", "/tables/any"), ("GET", "/periodictask/run")]:
            reader.request(method, path).assert_error(403, "only read")


def test_a_standby_and_the_leader_pass_on_the_callers_token(locked, tmp_path):
    (tmp_path / "hang").touch()
    table = DrillTable(locked.controllers[1], "through", hangWhile=tmp_path / "hang")
    task = table.drill_until_it_runs()
    (tmp_path / "hang").unlink()
    assert table.api.wait_for_task(task) == "COMPLETED"
    table.load(events(days_ago(1), count=200_000), "csv")
    table.assert_holds()


def test_the_cli_needs_the_token_and_the_authority(locked):
    trust = {"TAMP_TLS_CA": locked.env["TAMP_TLS_CA"]}
    Cli(locked.url, {"TAMP_TOKEN": ADMIN}).fails("table", "list", naming=["--tls-ca"])
    Cli(locked.url.replace("127.0.0.1", "localhost"), trust).fails(
        "table", "list", naming=["not trusted for that name"]
    )
    Cli(locked.url, trust).fails("table", "list", naming=["--token"])
    Cli(locked.url.replace("https", "http")).fails("table", "list", naming=["https://"])
    assert "ONLINE" in Cli(locked.url, trust).text("fleet", "list", "--token", READER)


def assert_shut_out(cluster, *flags):
    command = [TAMP, "minion", *cluster.flags, "--work-dir", cluster.folder / "other", "--port", 0, *flags]
    outsider = Process(command, cluster.folder / "outsider.log")
    try:
        outsider.wait_until(lambda: "belongs to another login" in outsider.log(), "it is refused")
    finally:
        outsider.kill()


@pytest.mark.parametrize("flags", [[], ["--zk-auth", "tamp:another"]], ids=["none", "wrong"])
def test_zookeeper_refuses_another_login(locked, flags):
    assert_shut_out(locked, *flags)


def test_a_login_closes_a_cluster_that_was_open(own_cluster):
    own_cluster.start_controller().api.post("/cluster/configs", {"kept": "yes"})
    assert own_cluster.controller.stop() == 0
    own_cluster.env = {"TAMP_ZK_AUTH": LOGIN}
    assert own_cluster.start_controller().api.get("/cluster/configs")["kept"] == "yes"
    assert_shut_out(own_cluster)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--host", "192.0.2.1"], "--insecure-no-auth"),
        (["--tokens-file", "absent"], "absent"),
        (["--tls-cert", "absent"], "--tls-key"),
        (["--tls-cert", "absent", "--tls-key", "absent"], "No such file"),
        (["--tls-ca", "absent"], "--tls-ca"),
    ],
)
def test_a_server_with_a_broken_lock_does_not_start(tmp_path, flags, cause):
    result = run_tamp("standalone", "--data-dir", "data", "--port", 0, *flags, cwd=tmp_path)
    assert result.returncode == 1
    assert cause in result.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://other.example"}, {"Host": "other.example"}, {"Sec-Fetch-Site": "cross-site"}]
)
def test_without_tokens_another_site_changes_nothing(api, headers):
    api.request("POST", "/cluster/configs", {"planted": "yes"}, headers).assert_error(403)
    api.request("GET", "/periodictask/run", None, headers, taskname="RetentionManager").assert_error(403)
    assert "planted" not in api.request("GET", "/cluster/configs", None, headers).json()


def test_secrets_are_masked_and_survive_an_edit_of_what_was_read(locked):
    api = locked.api
    hidden = {"input.fs.prop.secretKey": "first-0123456789", "sasl.password": "${TAMP_TLS_CA}", "region": "north"}
    config = make_config("vault", ingestionConfig={"batchIngestionConfig": {"batchConfigMaps": [hidden]}})
    table = Table(locked, make_schema("vault"), config | {"apiToken": "odd-0123456789"})
    table.config = api.get("/tables/vault")["OFFLINE"]
    [shown] = table.config["ingestionConfig"]["batchIngestionConfig"]["batchConfigMaps"]
    assert shown == hidden | {"input.fs.prop.secretKey": MASK}

    shown["region"] = "south"
    replies = [table.save_config().json()]
    shown["input.fs.prop.secretKey"] = "second-0123456789"
    replies += [table.save_config().json(), api.post("/tables/validate", table.config)]
    replies += [api.post("/cluster/configs", {"store.password": "third-0123456789"}), api.get("/cluster/configs")]
    api.request("GET", "/tables", batchConfigMapStr="fourth-0123456789")
    version = table.snapshot()["version"]
    wait_until(lambda: f'"version":{version}' in api.request("GET", "/tables/vault/history").text, "it is published")
    replies.append(api.get("/tables/vault/history"))

    assert "0123456789" not in json.dumps(replies)
    assert "secretKey" in json.dumps(replies[-1])
    definitions = sorted(locked.deep_store.glob("vault*/_tamp/definitions/*"))
    assert ["second-0123456789" in file.read_text() for file in definitions] == [False, False, True]
    assert not any(MASK in file.read_text() for file in definitions)
    shown["other.password"] = MASK
    table.save_config().assert_error(400, "other.password", "masked")


@pytest.mark.parametrize("name", ["../../escaped", "/escaped", "..", "a/../../../escaped", "..\\escaped"])
def test_a_name_never_becomes_a_path_outside_the_table(standalone, tmp_path, name):
    api, rows = standalone.api, f"page,clicks,ts\nhome,1,{days_ago(1)}\n".encode()
    table = Table(standalone, make_schema("events"), make_config("events"))
    assert api.request("POST", "/schemas", make_schema(name)).status == 400
    assert api.request("POST", "/tables", make_config(name)).status == 400
    assert api.request("DELETE", f"/segments/{table.name}/{quote(name, safe='')}").status == 404
    table.upload(f"{name}.csv", rows).json()
    api.post_file("/v2/segments", f"{name}.csv", rows, tableName="events")

    root = table.files()[0].parent
    assert {file.parent for file in table.files()} == {root}
    assert all(root in path.parents for path in tmp_path.rglob("*escaped*"))


def test_no_request_makes_a_server_read_a_local_file(standalone, tmp_path):
    table = Table(standalone, make_schema("events"), make_config("events"))
    source = tmp_path / "rows.csv"
    source.write_text(f"page,clicks,ts\nhome,1,{days_ago(1)}\n")
    headers = {"UPLOAD_TYPE": "URI", "DOWNLOAD_URI": source.as_uri()}
    table.api.request("POST", "/v2/segments", b"", headers, tableName="events").assert_error(400, "UPLOAD_TYPE")
    assert table.upload("rows.csv", b"page\n", options={"upload.file": str(source)}).json()["rows"] == 0
    assert table.segments() == []


@pytest.mark.parametrize(
    ("request_start", "status"),
    [
        (b"GET /tables HTTP/1.1\r\nPadding: " + b"x" * 70_000, 431),
        (b"POST /schemas HTTP/1.1\r\nContent-Length: 5000000000\r\n\r\n", 413),
        (b"POST /schemas HTTP/1.1\r\nContent-Length: 65\r\n\r\n" + b"[" * 65, 400),
    ],
    ids=["headers", "body", "depth"],
)
def test_a_limit_is_enforced_before_the_rest_arrives(cluster, request_start, status):
    with socket.create_connection(("127.0.0.1", cluster.controller.port), timeout=30) as connection:
        connection.sendall(request_start)
        assert connection.makefile("rb").readline().startswith(b"HTTP/1.1 %d" % status)
