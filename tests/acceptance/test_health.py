"""While a target is down its tables' work waits, at no cost, and everything else goes on."""

import re
import ssl
import subprocess
from pathlib import Path

import pytest

import servers
from api import MERGE, wait_until
from health_server import ENDLESS_BODY, ENDLESS_HEAD, HANG, NOT_HTTP, HealthServer, metric, targets, wait_for_status
from readers import published
from servers import Cli, Cluster, ZooKeeper, start_standalone
from tables import DAILY_SUMS, Table, daily_rollup, days_ago, events, make_config, make_schema

INTERVAL = "health.probe.intervalSeconds"


@pytest.fixture(scope="module")
def web():
    with HealthServer() as server:
        yield server


@pytest.fixture
def watching(new_table, cluster_config):
    """Makes a table that has a day to merge, and depends on the endpoints."""
    cluster_config({INTERVAL: 1})

    def make(*endpoints, **settings):
        table = new_table(daily_rollup() | {"healthCheckUrls": ",".join(each.url for each in endpoints)} | settings)
        table.load_days([3], files_per_day=2)
        return table

    return make


def test_an_unhealthy_url_holds_its_tables_merges_and_nothing_else(api, cluster, web, watching):
    endpoint = web.endpoint()
    table, other = watching(endpoint), watching(web.endpoint())
    assert wait_for_status(api, endpoint.url, "HEALTHY")["reason"] is None
    endpoint.answer(503)
    wait_for_status(api, endpoint.url, "UNHEALTHY")

    task = table.schedule()
    table.load(events(days_ago(0)))
    assert other.merge()
    endpoint.wait_for_calls(4)
    [subtask] = api.subtasks(task)
    assert subtask["held"] == f"BROKER {endpoint.url} is unhealthy: it replied with status 503"
    assert (subtask["attempts"], subtask.get("state")) == (0, None)
    target = targets(api)[endpoint.url]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", target.pop("since"))
    assert target == {
        "address": endpoint.url,
        "category": "BROKER",
        "status": "UNHEALTHY",
        "reason": "it replied with status 503",
        "heldSubtasks": 1,
        "pausedPartitions": 0,
    }
    assert metric(api, "tamp_health_unhealthy_targets", category="BROKER") == 1
    assert metric(api, "tamp_health_held_subtasks", address=endpoint.url) == 1
    assert metric(api, "tamp_health_probes_total", address=endpoint.url, outcome="failure") >= 1

    endpoint.answer(204)
    assert api.wait_for_task(task) == "COMPLETED"
    assert [(each["attempts"], "held" in each) for each in api.subtasks(task)] == [(1, False)]
    today = f"{DAILY_SUMS.replace('inputs', f'inputs WHERE ts < {days_ago(0)}')} UNION ALL BY NAME FROM inputs"
    table.assert_holds(f"{today} WHERE ts >= {days_ago(0)}")
    assert metric(api, "tamp_health_unhealthy_targets") == metric(api, "tamp_health_held_subtasks") == 0
    assert metric(api, "tamp_health_probes_total", address=endpoint.url, outcome="success") == 2
    for status in ("UNHEALTHY", "HEALTHY"):
        assert metric(api, "tamp_health_transitions_total", address=endpoint.url, to=status) == 1
    logged = [
        line.split(endpoint.url)[1] for line in cluster.controller.log().splitlines() if f"{endpoint.url} " in line
    ]
    assert logged == [" is unhealthy: it replied with status 503", " is healthy again"]


def test_held_subtasks_neither_pile_up_under_a_schedule_nor_time_out(api, web, watching, cluster_config):
    endpoint = web.endpoint(500)
    table = watching(endpoint)
    cluster_config({f"{MERGE}.timeoutMs": 3000, f"{MERGE}.maxAttemptsPerTask": 1})
    table.set_merge(schedule="* * * * * ?")
    [task] = wait_until(lambda: api.get(f"/tasks/{MERGE}/{table.name}/state"), "the schedule fires")
    endpoint.wait_for_calls(10)  # A poll and a probe each second, so this outlasts the time-out.
    assert api.get(f"/tasks/{MERGE}/{table.name}/state") == {task: "NOT_STARTED"}
    assert targets(api)[endpoint.url]["heldSubtasks"] == 1

    endpoint.answer(200)
    assert api.wait_for_task(task) == "COMPLETED"
    assert metric(api, "tamp_attempts_failed_total", table=table.name) == 0
    table.assert_holds(DAILY_SUMS)


@pytest.mark.parametrize("change", [{"ignoreBrokerHealth": "true"}, {"healthCheckUrls": ""}])
def test_a_change_to_the_task_block_releases_held_subtasks(api, web, watching, change):
    endpoint = web.endpoint(503)
    table = watching(endpoint)
    wait_for_status(api, endpoint.url, "UNHEALTHY")
    task = table.schedule()
    assert "held" in api.subtasks(task)[0]
    table.set_merge(**change)
    assert api.wait_for_task(task) == "COMPLETED"
    assert (endpoint.url in targets(api)) == ("ignoreBrokerHealth" in change)


def test_a_hung_url_delays_no_other_and_fails_at_its_deadline(api, web, watching):
    hung, flaky = web.endpoint(HANG), web.endpoint(503)
    stuck, table = watching(hung), watching(flaky)
    held = stuck.schedule()
    assert hung.url in api.subtasks(held)[0]["held"]
    wait_for_status(api, flaky.url, "UNHEALTHY")
    flaky.answer(200)
    assert table.merge()

    assert "no answer within 5" in wait_for_status(api, hung.url, "UNHEALTHY")["reason"]
    hung.answer(200)
    assert api.wait_for_task(held) == "COMPLETED"


def test_only_a_2xx_head_is_healthy_and_no_body_is_read(api, web, watching):
    causes = {302: "status 302", ENDLESS_HEAD: "too long", NOT_HTTP: "not HTTP"}
    endless, bad = web.endpoint(ENDLESS_BODY), {web.endpoint(answer): cause for answer, cause in causes.items()}
    watching(endless, *bad)
    wait_for_status(api, endless.url, "HEALTHY")
    for endpoint, cause in bad.items():
        assert cause in wait_for_status(api, endpoint.url, "UNHEALTHY")["reason"]


def test_https_needs_a_trusted_certificate_for_that_host(tmp_path, monkeypatch):
    def serve(name, host):
        key, certificate = tmp_path / f"{name}.key", tmp_path / f"{name}.pem"
        command = f"openssl req -x509 -newkey ed25519 -nodes -subj /CN={name} -addext subjectAltName={host}".split()
        subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        return HealthServer(context)

    with (
        serve("good", "IP:127.0.0.1") as good,
        serve("misnamed", "DNS:a.invalid") as misnamed,
        serve("unknown", "IP:127.0.0.1") as unknown,
    ):
        trusted = tmp_path / "trusted.pem"
        trusted.write_text((tmp_path / "good.pem").read_text() + (tmp_path / "misnamed.pem").read_text())
        monkeypatch.setitem(servers.ENV, "SSL_CERT_FILE", str(trusted))
        server = start_standalone(tmp_path)
        try:
            urls = [each.endpoint().url for each in (good, misnamed, unknown)]
            Table(server, make_schema("t"), make_config("t", daily_rollup() | {"healthCheckUrls": ",".join(urls)}))
            wait_for_status(server.api, urls[0], "HEALTHY")
            for url in urls[1:]:
                assert "certificate verify failed" in wait_for_status(server.api, url, "UNHEALTHY")["reason"]
        finally:
            assert server.stop() == 0


def test_bad_settings_are_refused(api, web, new_table):
    table = new_table(daily_rollup())
    block = table.config["task"]["taskTypeConfigsMap"]
    url = web.endpoint().url
    for key, value, cause in [
        ("healthCheckUrls", url.removeprefix("http://"), "http:// or https://"),
        ("healthCheckUrls", f"{url},{url.replace('http', 'ftp')}", "'ftp://"),
        ("healthCheckUrls", url.replace("//", "//me:secret@"), "password"),
        ("ignoreBrokerHealth", "perhaps", "'perhaps'"),
    ]:
        block[MERGE] = daily_rollup() | {key: value}
        reply = table.save_config()
        reply.assert_error(400, key, cause)
        assert "secret" not in reply.text
    assert url not in targets(api)

    switches = [("health.monitor.enabled", "off"), ("health.partitionPause.enabled", "2")]
    for key, value in [(INTERVAL, 0), (INTERVAL, -1), (INTERVAL, "0.5"), *switches]:
        api.request("POST", "/cluster/configs", {key: value}).assert_error(400, key)
        assert key not in api.get("/cluster/configs")


def test_the_switch_and_the_interval_are_live(api, web, watching, cluster_config):
    endpoint = web.endpoint(503)
    table = watching(endpoint)
    wait_for_status(api, endpoint.url, "UNHEALTHY")
    task = table.schedule()
    cluster_config({"health.monitor.enabled": False, INTERVAL: 3600})
    assert api.wait_for_task(task) == "COMPLETED"
    assert {target["status"] for target in targets(api).values()} == {"HEALTHY"}

    calls = endpoint.calls
    cluster_config({"health.monitor.enabled": True})
    wait_for_status(api, endpoint.url, "UNHEALTHY")
    wait_until(lambda: endpoint.calls >= calls + 2, "it has been polled and probed")
    endpoint.answer(200)
    table.load_days([4], files_per_day=2)
    task = table.schedule()
    assert "held" in api.subtasks(task)[0]
    cluster_config({INTERVAL: 1})
    assert api.wait_for_task(task) == "COMPLETED"


def test_a_new_leader_probes_before_it_dispatches(own_cluster, web):
    endpoint = web.endpoint(503)
    leader = own_cluster.start_controller()
    own_cluster.start_minion()
    leader.api.post("/cluster/configs", {INTERVAL: 1})
    table = Table(own_cluster, make_schema("t"), make_config("t", daily_rollup() | {"healthCheckUrls": endpoint.url}))
    table.load_days([3], files_per_day=2)
    task = table.schedule()
    endpoint.answer(HANG)
    assert leader.stop() == 0

    api = own_cluster.start_controller().api
    endpoint.wait_for_calls(3)
    [subtask] = api.subtasks(task)
    assert subtask["attempts"] == 0
    assert endpoint.url in subtask["held"]
    endpoint.answer(200)
    assert api.wait_for_task(task) == "COMPLETED"


def test_a_frozen_zookeeper_shows_as_the_metadata_service(tmp_path):
    zookeeper = ZooKeeper(tmp_path / "zookeeper")
    cluster = Cluster(zookeeper, tmp_path / "cluster", session_timeout="4s")
    try:
        api = cluster.start_controller().api
        api.post("/cluster/configs", {INTERVAL: 1})
        addresses = {target["category"]: address for address, target in targets(api).items()}
        assert f"127.0.0.1:{zookeeper.port}" in addresses["METADATA_SERVICE"]
        assert str(cluster.deep_store) in addresses["DEEP_STORE"]

        zookeeper.freeze()
        wait_for_status(api, addresses["METADATA_SERVICE"], "UNHEALTHY")
        assert metric(api, "tamp_health_unhealthy_targets", category="METADATA_SERVICE") == 1
        assert targets(api)[addresses["DEEP_STORE"]]["status"] == "HEALTHY"
        zookeeper.thaw()
        wait_for_status(api, addresses["METADATA_SERVICE"], "HEALTHY")
    finally:
        zookeeper.thaw()
        exit_codes = cluster.stop()
        zookeeper.kill()
    assert exit_codes == [0]


def test_a_deep_store_that_fails_the_leader_holds_even_what_ignores_brokers(standalone):
    api = standalone.api
    api.post("/cluster/configs", {INTERVAL: 1})
    table = Table(standalone, make_schema("t"), make_config("t", daily_rollup() | {"ignoreBrokerHealth": "true"}))
    table.load_days([3], files_per_day=2)
    [address] = [address for address, target in targets(api).items() if target["category"] == "DEEP_STORE"]
    folder = Path(address)
    published(table)  # A write that is under way could make the folder again.
    away = folder.rename(folder.with_name("away"))
    folder.touch()
    for commit in range(1000):  # One of them needs a checkpoint.
        table.set_merge(**{"day.maxNumParallelBuckets": str(commit + 1)})
        if targets(api)[address]["status"] == "UNHEALTHY":
            break
    task = table.schedule()
    assert api.subtasks(task)[0]["held"].startswith(f"DEEP_STORE {address} is unhealthy")
    wait_until(lambda: metric(api, "tamp_health_probes_total", address=address, outcome="failure"), "a probe fails")

    folder.unlink()
    away.rename(folder)
    assert api.wait_for_task(task) == "COMPLETED"
    table.assert_holds(DAILY_SUMS)


def test_the_commands_say_what_is_down_and_what_waits(api, cluster, web, watching):
    cli = Cli(cluster.url)
    endpoint = web.endpoint(503)
    table = watching(endpoint)
    wait_for_status(api, endpoint.url, "UNHEALTHY")
    reason = f"BROKER {endpoint.url} is unhealthy: it replied with status 503"

    run = cli.fails("task", "run", "--table", table.name, "--timeout", "2s", naming=["--timeout has passed"])
    warning, error = run.stderr.splitlines()
    assert "is held" in warning
    assert reason in warning
    assert reason in error
    [task] = cli.json("task", "list", "--table", table.name)
    assert re.search(rf"1 waiting \(1 held\) +{reason}", cli.text("task", "list", "--table", table.name))
    assert re.search(rf"WAITING .* Held: {reason}", cli.text("task", "status", task["name"]))

    titles, first, *others = (re.split(r"  +", line) for line in cli.text("health").splitlines())
    assert titles == ["CATEGORY", "ADDRESS", "STATUS", "SINCE", "HELD", "PAUSED", "REASON"]
    assert first[:3] + first[4:] == ["BROKER", endpoint.url, "UNHEALTHY", "1", "0", "it replied with status 503"]
    assert [(row[0], row[2]) for row in others[-2:]] == [("METADATA_SERVICE", "HEALTHY"), ("DEEP_STORE", "HEALTHY")]
    assert cli.json("health") == api.get("/health/targets")

    endpoint.answer(200)
    assert api.wait_for_task(task["name"]) == "COMPLETED"
