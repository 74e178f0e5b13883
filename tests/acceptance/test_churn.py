"""Loads and merges that go on while servers are killed under them."""

import os
import random
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

from api import MERGE, wait_until
from servers import Cluster, ZooKeeper
from tables import DAILY_SUMS, Table, daily_rollup, days_ago, events, file_bytes, make_config, make_schema, to_arrow


def load_until_acknowledged(table, rows):
    """Retries under one idempotency key, as a client must when it cannot tell whether a load landed."""
    data = to_arrow(table.schema, rows)
    key = uuid.uuid4().hex

    def attempt():
        try:
            reply = table.upload("part.parquet", file_bytes(data), key=key)
        except (OSError, HTTPException):
            return None
        return None if reply.status == 503 else reply.json()

    assert wait_until(attempt, "the load is acknowledged", timeout=120)["rows"] == len(rows)
    table.loaded.append(data)


def merge_to_the_end(table):
    def idle():
        reply = table.api.request("GET", f"/tables/{table.name}/plan", taskType=MERGE)
        return reply.status == 200 and set(table.skipped().values()) == {"ALREADY_MERGED"} and not table.planned()

    wait_until(idle, "the schedule has merged everything", timeout=120)


def test_every_acknowledged_row_is_counted_once_whatever_is_killed(own_cluster):
    seed = int(os.environ.get("TAMP_TEST_SEED", "1"))
    print(f"TAMP_TEST_SEED={seed}")
    rng = random.Random(seed)
    own_cluster.start_controller()
    own_cluster.start_controller()
    own_cluster.start_minion()
    merge = daily_rollup() | {"schedule": "* * * * * ?"}
    table = Table(own_cluster, make_schema("events"), make_config("events", merge))

    with ThreadPoolExecutor(4) as pool:
        for victim in ("minion", "leader", "minion", "leader"):
            parts = [events(days_ago(rng.randrange(3, 7)), count=500, seed=rng.random()) for _ in range(30)]
            kill_at = len(table.loaded) + rng.randrange(1, 15)
            loads = [pool.submit(load_until_acknowledged, table, rows) for rows in parts]
            wait_until(lambda count=kill_at: len(table.loaded) >= count, "some files are loaded")
            if victim == "leader":
                own_cluster.controller.kill()
                own_cluster.start_controller()
            else:
                own_cluster.minions[-1].kill()
                own_cluster.start_minion()
            for load in loads:
                load.result()

    merge_to_the_end(table)
    table.assert_holds(DAILY_SUMS)


def test_the_cluster_carries_on_after_zookeeper_is_killed_and_restarted(tmp_path):
    zookeeper = ZooKeeper(tmp_path / "zookeeper")
    cluster = Cluster(zookeeper, tmp_path / "cluster", session_timeout="4s")
    try:
        cluster.start_controller()
        cluster.start_minion()
        merge = daily_rollup() | {"schedule": "* * * * * ?"}
        table = Table(cluster, make_schema("events"), make_config("events", merge))
        table.load_days([4, 3])

        zookeeper.kill()
        cluster.api.request("POST", "/cluster/configs", {"a": "b"}).assert_error(503)
        cause = re.compile(r"no controller leads.*: .*(ZooKeeper|metastore)")
        wait_until(lambda: cause.search(cluster.api.request("GET", "/tables").text), "the refusal names its cause")
        zookeeper = ZooKeeper(tmp_path / "zookeeper", zookeeper.port)

        load_until_acknowledged(table, events(days_ago(4), seed=9))
        merge_to_the_end(table)
        table.assert_holds(DAILY_SUMS)
    finally:
        exit_codes = cluster.stop()
        zookeeper.kill()
    assert exit_codes == [0, 0]
