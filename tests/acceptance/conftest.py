"""Most tests share one cluster, and each makes tables of its own in it."""

import itertools

import pytest

pytest.register_assert_rewrite(
    *("api", "delta_tables", "drills", "kafka", "kube", "kubelet", "programs", "readers", "s3", "servers", "tables"),
    *("joins", "versions"),
)

from delta_tables import DeltaTable  # noqa: E402
from kafka import Kafka  # noqa: E402
from kube import ApiServer, Release  # noqa: E402
from programs import output_of  # noqa: E402
from s3 import Minio  # noqa: E402
from servers import DRILL, PUBLIC_DATA, TAMP, Cluster, ZooKeeper, start_standalone  # noqa: E402
from tables import Table, make_config, make_schema  # noqa: E402

# Its first run, five minutes in, would expire and sweep under whichever test is running.
NO_PERIODIC_RETENTION = {"controller.retention.frequencyPeriod": "0s"}
table_numbers = itertools.count()


def pytest_addoption(parser):
    parser.addoption("--chaos-seconds", type=int, default=60, help="how long test_chaos.py harms its cluster")
    parser.addoption("--chaos-seed", type=int, default=0, help="chooses its victims and its rows")


@pytest.fixture(scope="session", autouse=True)
def built():
    assert TAMP.exists(), f"{TAMP} is not built: run scripts/test"


@pytest.fixture
def public_data():
    if not PUBLIC_DATA.is_dir():
        pytest.skip(f"the public test files are not in {PUBLIC_DATA}: set TAMP_TEST_DATA")
    return PUBLIC_DATA


@pytest.fixture(scope="session")
def zookeeper(tmp_path_factory):
    server = ZooKeeper(tmp_path_factory.mktemp("zookeeper"))
    yield server
    server.kill()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    broker = Kafka(tmp_path_factory.mktemp("kafka"))
    yield broker
    broker.kill()


@pytest.fixture
def own_kafka(tmp_path_factory):
    """Starts brokers, with the options of Kafka, for a test that harms them."""
    brokers = []

    def start(**options):
        brokers.append(Kafka(tmp_path_factory.mktemp("kafka"), **options))
        return brokers[-1]

    yield start
    for broker in brokers:
        broker.kill()


@pytest.fixture(scope="session")
def cluster(zookeeper, tmp_path_factory):
    """A controller and two minions."""
    shared = Cluster(zookeeper, tmp_path_factory.mktemp("cluster"))
    shared.start_controller()
    shared.api.post("/cluster/configs", NO_PERIODIC_RETENTION)
    for _ in range(2):
        shared.start_minion("--slots", 1)
    yield shared
    assert shared.stop() == [0, 0, 0], f"a server crashed or did not stop cleanly: see {shared.folder}"


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    server = Minio(tmp_path_factory.mktemp("minio"))
    yield server
    server.kill()


@pytest.fixture(scope="session")
def s3_cluster(zookeeper, minio, tmp_path_factory):
    """As `cluster`, with its deep store on `minio`. Commands that read the store need its `env`."""
    deep_store = f"s3://{minio.new_bucket()}/deep/store"
    shared = Cluster(zookeeper, tmp_path_factory.mktemp("cluster"), deep_store=deep_store, env=minio.env)
    shared.start_controller()
    shared.api.post("/cluster/configs", NO_PERIODIC_RETENTION)
    for _ in range(2):
        shared.start_minion("--slots", 1)
    yield shared
    assert shared.stop() == [0, 0, 0], f"a server crashed or did not stop cleanly: see {shared.folder}"


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.fixture
def own_cluster(zookeeper, tmp_path_factory):
    """A cluster with no servers yet and short sessions, for a test that harms them."""
    own = Cluster(zookeeper, tmp_path_factory.mktemp("cluster"), session_timeout="4s")
    yield own
    assert not any(own.stop()), f"a server did not stop cleanly: see {own.folder}"


@pytest.fixture
def drill_cluster(own_cluster):
    """As `own_cluster`, with DrillTask, and with a controller."""
    own_cluster.options["program"] = DRILL
    own_cluster.start_controller()
    return own_cluster


@pytest.fixture
def standalone(tmp_path):
    server = start_standalone(tmp_path)
    yield server
    assert not server.is_running() or server.stop() == 0, server.log()


@pytest.fixture
def table_name():
    """A raw name that no other test uses."""
    return f"table{next(table_numbers):04}"


@pytest.fixture
def new_table(cluster):
    """Makes tables in the shared cluster: `schema` goes to make_schema, and the other arguments to make_config."""
    tables = []

    def make(merge=None, schema=None, **config):
        name = f"table{next(table_numbers):04}"
        tables.append(Table(cluster, make_schema(name, **(schema or {})), make_config(name, merge, **config)))
        return tables[-1]

    yield make
    for table in tables:
        cluster.api.request("DELETE", f"/tables/{table.name}")


@pytest.fixture
def delta_table(request, table_name):
    """Makes a DeltaTable in the shared cluster, or in `s3_cluster` if the fixture's parameter is "s3"."""
    on_s3 = getattr(request, "param", None) == "s3"
    host = request.getfixturevalue("s3_cluster" if on_s3 else "cluster")
    minio = request.getfixturevalue("minio") if on_s3 else None
    yield lambda **settings: DeltaTable(host, table_name, minio, **settings)
    host.api.request("DELETE", f"/tables/{table_name}", ignoreActiveTasks="true")


@pytest.fixture
def cluster_config(api):
    """Sets keys under /cluster/configs for the length of one test."""
    keys = set()

    def update(settings):
        keys.update(settings)
        api.post("/cluster/configs", settings)

    yield update
    for key in keys:
        api.request("DELETE", f"/cluster/configs/{key}")


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """The folder of the .deb and the tarball."""
    folder = tmp_path_factory.mktemp("packages")
    output_of("cpack", "--config", TAMP.parent / "CPackConfig.cmake", "-B", folder)
    return folder


@pytest.fixture(scope="session")
def unpacked_tarball(packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tarball") / "some where"
    folder.mkdir()
    output_of("tar", "--extract", "--file", *packages.glob("*.tar.gz"), "--directory", folder)
    [top] = folder.iterdir()
    return top


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    server = ApiServer(tmp_path_factory.mktemp("kubernetes"))
    yield server
    server.kill()


@pytest.fixture
def release(api_server):
    return Release(api_server)
