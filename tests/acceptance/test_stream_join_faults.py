"""A join's waiting records outlive minions, disks, brokers and a change of the store's format."""

import re
import shutil
from pathlib import Path

import pytest

from api import wait_until
from health_server import metric, wait_for_status
from joins import JOIN, SECOND, START, JoinTable
from kafka import Message
from servers import Server, assert_within_memory

REBUILDS = "tamp_join_store_rebuilds_total"


@pytest.fixture
def host(own_cluster):
    own_cluster.start_controller()
    return own_cluster


def store_of(cluster, minion):
    [folder] = cluster.folder.glob(f"minion-{cluster.minions.index(minion)}/tamp-plugins/{JOIN}/*/0")
    return folder


def restart_on_its_disk(cluster, minion):
    work_dir = cluster.folder / f"minion-{cluster.minions.index(minion)}"
    log_path = cluster.folder / f"minion-{len(cluster.minions)}.log"
    cluster.minions.append(Server(log_path, "minion", *cluster.flags, "--work-dir", work_dir))
    return cluster.minions[-1]


def test_a_join_equals_duckdbs_across_killed_minions_a_wiped_disk_and_a_broker_outage(host, own_kafka):
    broker = own_kafka()
    first = host.start_minion()
    table = JoinTable(host, "joined", broker, partitions=2)
    table.send(table.seeded(1, 3000))
    table.wait_until_read()

    changelog = table.block["changelog.topic"]
    committed = broker.end_offsets(changelog)
    table.send(table.seeded(2, 3000))
    wait_until(lambda: broker.end_offsets(changelog) != committed, "it writes to the changelog")
    first.kill()
    second = host.start_minion()
    table.send(table.seeded(3, 3000))
    table.wait_until_read()
    assert metric(second.api, REBUILDS) >= 2

    second.kill()
    restarted = restart_on_its_disk(host, first)
    table.send(table.seeded(4, 3000))
    table.wait_until_read()

    rebuilt = metric(restarted.api, REBUILDS)
    shutil.rmtree(store_of(host, first).parent)
    table.send(table.seeded(5, 3000))
    table.wait_until_read()
    assert metric(restarted.api, REBUILDS) == rebuilt + 2

    failed = metric(host.api, "tamp_attempts_failed_total")
    table.send(table.seeded(6, 10_000))
    broker.kill()
    wait_for_status(host.api, broker.address, "UNHEALTHY")
    broker.start()
    table.send(table.seeded(7, 3000))
    table.close_windows()
    table.assert_joined()
    assert metric(host.api, "tamp_attempts_failed_total") == failed


@pytest.mark.parametrize("wiped", [False, True], ids=["in place", "from the changelog"])
def test_a_plain_store_becomes_a_headers_store_with_its_lists_waiting(host, kafka, wiped):
    minion = host.start_minion()
    table = JoinTable(host, "joined", kafka, {"store.format": "PLAIN"})
    lists = [("left", "k1", 1), ("left", "k2", 3), ("right", "k3", 1), ("right", "k4", 2)]
    lists += [(side, key + "0", count) for side, key, count in lists]
    table.send([table.record(side, key, START) for side, key, count in lists for _ in range(count)])
    table.wait_until_read()
    assert table.waiting() == 14

    table.change({"store.format": "HEADERS"})
    if wiped:
        shutil.rmtree(store_of(host, minion))
    # Partners for some lists, and more elements for others. Two lists are left alone until their windows close.
    partners = [("right", "k1"), ("right", "k2"), ("left", "k3"), ("left", "k4")]
    table.send([table.record(side, key, START + SECOND) for side, key in partners])
    table.send([table.record(side, key, START) for side, key in [("left", "k20"), ("right", "k40")]])
    table.wait_until_read()
    assert metric(minion.api, REBUILDS) == int(wiped)
    table.close_windows()
    table.assert_joined()


def test_a_headers_store_is_not_opened_as_plain_until_it_is_rebuilt(host, kafka):
    minion = host.start_minion()
    table = JoinTable(host, "joined", kafka)
    table.send([table.record(side, key, START, False) for side, key in [("left", "k1"), ("right", "k2")]])
    table.wait_until_read()
    table.change({"store.format": "PLAIN"})
    table.close_windows()
    table.wait_for_failure("cannot be opened as PLAIN", f"delete {store_of(host, minion)}")
    shutil.rmtree(store_of(host, minion))
    host.api.post("/tasks/schedule", taskType=JOIN, tableName=table.name)
    table.assert_joined()


def test_a_lost_changelog_is_written_again_from_the_store(host, kafka):
    minion = host.start_minion()
    table = JoinTable(host, "joined", kafka)
    table.send(table.seeded(1, 300))
    table.wait_until_read()
    changelog = table.block["changelog.topic"]
    kafka.delete_records(changelog, kafka.end_offsets(changelog)[0])
    table.send(table.seeded(2, 10))
    table.wait_until_read()
    shutil.rmtree(store_of(host, minion))
    table.close_windows()
    table.assert_joined()


def test_waiting_records_that_are_lost_stop_the_join_until_they_are_given_up(host, kafka):
    minion = host.start_minion()
    table = JoinTable(host, "joined", kafka)
    table.send([table.record("left", "k1", START)])
    table.wait_until_read()
    kafka.delete_records(table.block["changelog.topic"], 1)
    shutil.rmtree(store_of(host, minion))
    table.records.clear()
    table.close_windows()
    table.wait_for_failure("1 waiting record(s) cannot be restored", f"DELETE /tasks/{JOIN}/{table.name}/metadata")
    host.api.delete(f"/tasks/{JOIN}/{table.name}/metadata")
    host.api.post("/tasks/schedule", taskType=JOIN, tableName=table.name)
    table.assert_joined()


def test_a_few_records_that_match_a_large_store_stay_within_the_memory_limit(host, kafka):
    minion = host.start_minion("--memory-limit", "256M", "--slots", 1)
    table = JoinTable(host, "joined", kafka, {"joinType": "inner"})
    large = [Message({"shared": "x" * 8000}, f"k{n % 400}", 0, timestamp=START + n // 400) for n in range(32_000)]
    kafka.produce(table.topics["left"], large)
    table.wait_until_read()
    table.send([table.record("right", f"k{key}", START) for key in range(400)])
    table.wait_until_read()
    assert sum(segment["rows"] for segment in table.segments()) == len(large)
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{minion.child.pid}/status").read_text())
    assert_within_memory(int(peak[1]), 256 << 20)
