"""No request waits for ever on a leader or a ZooKeeper that has gone silent."""

from concurrent.futures import ThreadPoolExecutor

from api import wait_until
from servers import Cluster, ZooKeeper, run_tamp
from tables import Table, days_ago, make_config, make_schema

ONE_ROW = f"page,ts\nhome,{days_ago(3)}\n".encode()


def test_a_request_forwarded_to_a_frozen_leader_ends_when_the_standby_takes_over(own_cluster):
    leader = own_cluster.start_controller()
    own_cluster.start_minion()
    table = Table(own_cluster, make_schema("events"), make_config("events"))
    standby = own_cluster.start_controller()

    leader.freeze()
    standby.api.upload(table.name, "a.csv", ONE_ROW, key="once").assert_error(503, "leader")
    assert standby.api.upload(table.name, "a.csv", ONE_ROW, key="once").json()["rows"] == 1

    leader.thaw()
    path = f"/tables/{table.name}/snapshot"
    first_answer = wait_until(lambda: (reply := leader.api.request("GET", path)).status == 200 and reply, "it answers")
    assert [segment["rows"] for segment in first_answer.json()["segments"]] == [1]


def test_a_long_zookeeper_outage_ends_a_waiting_load_and_fails_health_until_it_is_over(tmp_path):
    zookeeper = ZooKeeper(tmp_path / "zookeeper")
    cluster = Cluster(zookeeper, tmp_path / "cluster", session_timeout="3s")
    try:
        controller = cluster.start_controller()
        table = Table(cluster, make_schema("events"), make_config("events"))
        with ThreadPoolExecutor() as pool:
            load = pool.submit(table.upload, "a.csv", ONE_ROW, key="once")
            wait_until(lambda: any("waiting" in name for name in cluster.api.metrics()), "the load is queued")
            zookeeper.kill()
            load.result().assert_error(503)
        assert not controller.api.is_healthy()

        zookeeper = ZooKeeper(tmp_path / "zookeeper", zookeeper.port)
        controller.wait_until(controller.api.is_healthy, "it leads again")
        cluster.start_minion()
        table.upload("a.csv", ONE_ROW, key="once").json()
        assert table.rows("page") == [("home",)]
    finally:
        exit_codes = cluster.stop()
        zookeeper.kill()
    assert exit_codes == [0, 0]


def test_a_controller_with_an_unusable_deep_store_exits_naming_it(zookeeper, tmp_path):
    not_a_folder = tmp_path / "file"
    not_a_folder.touch()
    root = f"127.0.0.1:{zookeeper.port}/{tmp_path.name}"
    result = run_tamp("controller", "--zk", root, "--deep-store", not_a_folder, "--port", 0)
    assert result.returncode == 1
    assert str(not_a_folder) in result.stderr


def test_a_new_cluster_on_a_used_deep_store_warns(zookeeper, own_cluster):
    assert "another has used" not in own_cluster.start_controller().log()
    own_cluster.flags[1] += "-mistyped"
    assert "another has used" in own_cluster.start_controller().log()
