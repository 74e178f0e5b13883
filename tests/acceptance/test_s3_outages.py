"""While S3 is down work waits, at no cost, and then goes on by itself."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from api import MERGE, wait_until
from health_server import metric, targets, wait_for_status
from readers import published
from s3 import Minio, assert_exports
from servers import TAMP, Cluster, Process
from tables import DAILY_SUMS, Table, daily_rollup, days_ago, events, make_config, make_schema


@pytest.fixture
def own_minio(tmp_path):
    server = Minio(tmp_path / "minio")
    yield server
    server.kill()


@pytest.fixture
def exposed(zookeeper, own_minio, tmp_path_factory):
    """A cluster on `own_minio`, with no servers yet."""
    env = own_minio.env | {"TAMP_S3_TIMEOUT": "2s"}
    store = f"s3://{own_minio.new_bucket()}/tamp"
    cluster = Cluster(zookeeper, tmp_path_factory.mktemp("cluster"), deep_store=store, env=env)
    yield cluster
    assert not any(cluster.stop()), f"a server did not stop cleanly: see {cluster.folder}"


@pytest.mark.parametrize(("harm", "mend"), [(Minio.kill, Minio.start), (Minio.freeze, Minio.thaw)])
def test_an_outage_under_a_merge_and_a_load_costs_no_attempt(exposed, own_minio, tmp_path, harm, mend):
    api = exposed.start_controller().api
    minion = exposed.start_minion()
    api.post("/cluster/configs", {"health.probe.intervalSeconds": 1, f"{MERGE}.maxAttemptsPerTask": 1})
    table = Table(exposed, make_schema("events"), make_config("events", daily_rollup()))
    table.load_days([3])
    published(table)

    # Both subtasks are on the minion when the store goes.
    minion.freeze()
    task = table.schedule()
    with ThreadPoolExecutor() as pool:
        load = pool.submit(table.load, events(days_ago(4)))
        wait_until(lambda: api.get("/minions/status")["minionStatus"][0]["runningTaskCount"] == 2, "both are assigned")
        harm(own_minio)
        minion.thaw()
        assert wait_for_status(api, exposed.deep_store, "UNHEALTHY")["category"] == "DEEP_STORE"
        wait_until(lambda: targets(api)[exposed.deep_store]["heldSubtasks"] == 2, "both are held")
        [held] = api.subtasks(task)
        assert held["attempts"] == 0
        assert held["held"].startswith(f"DEEP_STORE {exposed.deep_store} is unhealthy")
        mend(own_minio)
        load.result()
    assert api.wait_for_task(task) == "COMPLETED"
    wait_for_status(api, exposed.deep_store, "HEALTHY")
    assert not [name for name in api.metrics() if name.startswith("tamp_attempts_failed_total")]
    assert metric(api, "tamp_health_transitions_total", address=exposed.deep_store, to="UNHEALTHY") == 1
    table.merge()
    published(table)
    assert_exports(table, tmp_path, DAILY_SUMS)


def test_a_controller_that_starts_during_an_outage_waits(exposed, own_minio):
    own_minio.kill()
    command = [TAMP, "controller", *exposed.flags, "--deep-store", exposed.deep_store, "--port", 0]
    controller = Process(command, exposed.folder / "early.log", exposed.env)
    exposed.controllers.append(controller)
    controller.wait_until(lambda: f"S3 is unavailable at {own_minio.endpoint}" in controller.log(), "it says why")
    own_minio.start()
    controller.wait_until(lambda: "leading in epoch" in controller.log(), "it leads")
