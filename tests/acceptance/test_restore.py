"""`tamp restore` after ZooKeeper's data is lost, which here is a new root beside the same deep store."""

import shutil
from pathlib import Path

import pytest

from api import wait_until
from kafka import stream_parts
from readers import DELTALAKE, S3Access, assert_readers_agree, exported_rows, published
from servers import Cli, Cluster, start_standalone
from tables import DAILY_SUMS, Table, daily_rollup, days_ago, events, make_config, make_schema
from versions import KEYED, keyed_rows, partitioned


class Site:
    """One deep store, and whichever cluster has it now."""

    def __init__(self, zookeeper, folders, deep_store, env=None, s3=None):
        self.zookeeper, self.folders, self.deep_store, self.env, self.s3 = zookeeper, folders, deep_store, env, s3
        self.start()

    def start(self):
        self.cluster = Cluster(self.zookeeper, self.folders.mktemp("cluster"), deep_store=self.deep_store, env=self.env)
        self.api = self.cluster.start_controller().api
        self.cluster.start_minion()
        self.cli = Cli(self.api.url, self.env)

    def lose_metastore(self):
        for server in self.cluster.controllers + self.cluster.minions:
            server.kill()
        self.start()
        assert self.api.get("/tables")["tables"] == []

    def rows(self, table, version=None):
        return assert_readers_agree(table, version, self.s3, self.env)


@pytest.fixture
def site(request, zookeeper, tmp_path_factory):
    if getattr(request, "param", "disk") == "s3":
        minio = request.getfixturevalue("minio")
        access = S3Access(minio.endpoint, minio.access_key, minio.secret_key)
        made = Site(zookeeper, tmp_path_factory, f"s3://{minio.new_bucket()}", minio.env, access)
    else:
        made = Site(zookeeper, tmp_path_factory, tmp_path_factory.mktemp("deep-store"))
    yield made
    assert not any(made.cluster.stop())


def upsert_table(host, name):
    config = make_config(name, upsertConfig={"mode": "FULL"}, tableIndexConfig=partitioned(2))
    return Table(host, make_schema(name, **KEYED), config)


@pytest.mark.parametrize("site", ["disk", "s3"], indirect=True)
def test_configs_segments_offsets_and_counts_come_back_and_work_goes_on(site, kafka):
    rolled = Table(site, make_schema("rolled"), make_config("rolled", daily_rollup()))
    rolled.load_days([3, 4], files_per_day=2)
    rolled.merge()
    pages = upsert_table(site, "pages")
    pages.load(keyed_rows(range(20), 1))
    pages.load(keyed_rows(range(5), 2))
    for version in range(100):
        pages.config["description"] = f"version {version}"
        pages.save_config().json()
    pages.load(keyed_rows(range(3, 8), 3))
    topic = kafka.create_topic(partitions=2)
    stream = Table(site, make_schema("stream"), make_config("stream", **stream_parts(kafka.stream_config(topic))))
    kafka.produce(topic, events(days_ago(1)))
    wait_until(lambda: sum(segment["rows"] for segment in stream.segments()) == 50, "the records are in")

    def state():
        counts = site.api.get(f"/tables/{pages.name}/keyCount")
        documents = [site.api.get(f"/{kind}/{name}") for kind in ("tables", "schemas") for name in ("rolled", "pages")]
        return counts, documents, published(rolled), published(pages), [site.rows(t) for t in (rolled, pages, stream)]

    before = state()
    site.lose_metastore()
    listed = site.cli.json("restore", "--dry-run")["tables"]
    assert sorted((table["table"], table["status"]) for table in listed) == [
        (table.name, "RESTORABLE") for table in (pages, rolled, stream)
    ]
    assert site.api.get("/tables")["tables"] == []
    assert "RESTORED" in site.cli.text("restore", "pages")
    site.cli.text("restore", "--all")
    assert "no table that this cluster lacks" in site.cli.text("restore", "--all")
    assert state() == before
    assert before[0]["keyCount"] == 20

    pages.load(keyed_rows(range(6, 22), 4))
    assert sorted(row["clicks"] for row in site.rows(pages)) == [2] * 3 + [3] * 3 + [4] * 16
    assert len(site.rows(pages, 1)) == 20
    assert site.api.get(f"/tables/{pages.name}/keyCount")["keyCount"] == 22
    kafka.produce(topic, events(days_ago(1), seed=1))
    wait_until(lambda: sum(segment["rows"] for segment in stream.segments()) >= 100, "the new records are in")
    expected = sorted(row["ts"] for seed in range(2) for row in events(days_ago(1), seed=seed))
    assert sorted(row["ts"] for row in site.rows(stream)) == expected

    site.cluster.controller.stop()
    site.api = site.cluster.start_controller().api
    rolled.load(events(days_ago(3), seed=9))
    rolled.merge()
    assert sum(row["clicks"] for row in site.rows(rolled)) == sum(sum(t["clicks"].to_pylist()) for t in rolled.loaded)


def test_files_of_unpublished_commits_are_kept_by_a_hold(site):
    table = Table(site, make_schema("clicks"), make_config("clicks"))
    table.load(events(days_ago(1)))
    obstacle = Path(published(table)["location"], "_delta_log", f"{2:020}.json")
    obstacle.mkdir()
    [name] = table.load(events(days_ago(2)))
    [unpublished] = [segment["uri"] for segment in table.segments() if segment["name"] == name]
    site.lose_metastore()
    obstacle.rmdir()

    result = site.cli.run("restore", "clicks")
    assert result.returncode == 0
    assert "1 segment file that no version names" in result.stderr
    assert len(site.rows(table)) == 50
    assert "put on hold" in site.cli.text("table", "history", "clicks")
    site.cli.text("load", "clicks", unpublished)
    assert len(site.rows(table)) == 100


def test_what_cannot_be_restored_is_named_and_the_rest_is(site):
    tables = {
        name: Table(site, make_schema(name), make_config(name)) for name in ("taken", "broken", "deleted", "fine")
    }
    for table in tables.values():
        table.load(events(days_ago(1)))
    folders = {name: Path(published(table)["location"]) for name, table in tables.items()}
    site.api.delete("/tables/deleted")
    wait_until((folders["deleted"] / "_delta_log" / f"{2:020}.json").exists, "the deletion is published")
    site.lose_metastore()
    commit = folders["broken"] / "_tamp" / "commits" / f"{1:020}.json"
    commit.write_bytes(commit.read_bytes()[:100])
    Table(site, make_schema("taken"), make_config("taken"))

    site.cli.fails("restore", naming=["--all"])
    site.cli.fails("restore", "absent", naming=["no table 'absent'"])
    site.api.request("POST", "/restore", dryrun="true").assert_error(400, "dryrun")
    result = site.cli.fails("restore", "--all", naming=["another table of that name", str(commit)])
    assert "RESTORED (as deleted)" in result.stdout
    assert site.api.get("/tables")["tables"] == ["fine", "taken"]
    assert len(site.rows(tables["fine"])) == 50

    site.api.delete("/tables/taken")
    site.cli.text("restore", folders["taken"].name)
    assert len(site.rows(tables["taken"])) == 50


def test_a_table_whose_delta_log_is_lost_too_gets_a_new_one(site):
    table = Table(site, make_schema("clicks"), make_config("clicks"))
    table.load(events(days_ago(1)))
    location = published(table)["location"]
    site.lose_metastore()
    shutil.rmtree(Path(location, "_delta_log"))
    site.cli.text("restore", location)
    assert len(site.rows(table)) == 50


def test_a_foreign_version_stops_loads_and_restores_until_it_is_removed(site):
    table = Table(site, make_schema("clicks"), make_config("clicks"))
    table.load(events(days_ago(1)))
    location = published(table)["location"]
    DELTALAKE.open(location).alter.set_table_description("not Tamp's")
    foreign = Path(location, "_delta_log", f"{2:020}.json")
    site.api.put("/tables/clicks/hold", {})
    wait_until(lambda: "publishProblem" in table.snapshot(), "publishing stops")
    assert str(foreign) in site.cli.run("table", "list").stderr
    table.upload("a.csv", f"page,ts\na,{days_ago(1)}\n".encode()).assert_error(409, str(foreign))

    site.lose_metastore()
    site.cli.fails("restore", "clicks", naming=[str(foreign), "another program"])
    foreign.unlink()
    site.cli.text("restore", "clicks")
    assert len(site.rows(table)) == 50


def test_standalone_whose_metastore_folder_is_lost(tmp_path):
    server = start_standalone(tmp_path)
    table = Table(server, make_schema("clicks"), make_config("clicks", daily_rollup()))
    table.load_days([3])
    published(table)
    rows = exported_rows(table)
    server.kill()
    shutil.rmtree(tmp_path / "data" / "metastore")
    table.host = server = start_standalone(tmp_path)
    assert "tamp restore" in server.log()
    Cli(server.url).text("restore", "--all")
    assert exported_rows(table) == rows
    table.merge()
    table.assert_holds(DAILY_SUMS)
    assert server.stop() == 0
