"""What a table's past looks like: its history, its earlier versions, and how far publishing has come."""

from pathlib import Path

from api import wait_until
from readers import READERS, assert_readers_agree, exported_rows, published
from servers import Cli, Cluster, ZooKeeper, run_tamp
from tables import DAILY_SUMS, Table, column, daily_rollup, days_ago, events, make_config, make_schema
from versions import UPSERT, keyed_rows


def test_history_tells_what_each_commit_did_and_who_asked(new_table, api):
    table = new_table(daily_rollup(), segments={"retentionTimeUnit": "DAYS", "retentionTimeValue": "70"})
    table.load_days([3], files_per_day=2)
    table.merge()
    table.config["segmentsConfig"]["retentionTimeValue"] = "60"
    table.config["description"] = "new\x1b[2J"
    table.save_config().json()
    table.schema["dimensionFieldSpecs"].insert(0, column("city", "STRING"))
    api.put(f"/schemas/{table.raw_name}", table.schema)
    [merged] = table.segments()
    api.delete(f"/segments/{table.name}/{merged['name']}")

    cli = Cli(api.url)
    commits = cli.json("table", "history", table.raw_name)["commits"]
    fields = "version", "operation", "caller", "segmentsAdded", "segmentsRemoved", "rowsGained"
    assert [tuple(commit[field] for field in fields) for commit in commits] == [
        (6, "DELETE", "127.0.0.1", 0, 1, -merged["rows"]),
        (5, "DEFINE", "127.0.0.1", 0, 0, 0),
        (4, "DEFINE", "127.0.0.1", 0, 0, 0),
        (3, "REWRITE", None, 1, 2, merged["rows"] - 100),
        (2, "LOAD", None, 1, 0, 50),
        (1, "LOAD", None, 1, 0, 50),
        (0, "CREATE", "127.0.0.1", 0, 0, 0),
    ]
    [added] = commits[1]["changes"]
    assert (added["path"], added["before"]) == ("schema.dimensionFieldSpecs.city", None)
    assert added["after"]["dataType"] == "STRING"
    times = [commit["timeMs"] for commit in commits]
    assert times == sorted(times, reverse=True)
    assert times[-1] > days_ago(0)

    text = cli.text("table", "history", table.raw_name)
    for line in ("segmentsConfig.retentionTimeValue: 70 -> 60", "REST from 127.0.0.1", "MergeRollupTask", "rows +50"):
        assert line in text
    assert "\x1b" not in text

    def versions(*flags):
        return [commit["version"] for commit in cli.json("table", "history", table.name, *flags)["commits"]]

    assert versions("--before", 4, "--limit", 2) == [3, 2]
    assert versions("--config-only") == [5, 4, 0]
    assert versions("--config-only", "--before", 5, "--limit", 1) == [4]
    api.request("GET", f"/tables/{table.name}/history", limit=0).assert_error(400, "limit")


def test_history_names_the_caller_behind_a_standby(own_cluster):
    leader, standby = own_cluster.start_controller(), own_cluster.start_controller()
    table = Table(standby, make_schema("clicks"), make_config("clicks"))
    [commit] = leader.api.get(f"/tables/{table.name}/history")["commits"]
    assert commit["caller"] == "127.0.0.1 via 127.0.0.1"


def test_export_of_an_earlier_version_has_that_versions_rows_and_columns(new_table, api, tmp_path):
    table = new_table(**UPSERT)
    seen = {0: []}
    for clicks in range(3):
        table.load(keyed_rows(range(clicks, 5), clicks))
        seen[clicks + 1] = exported_rows(table)
    table.schema["dimensionFieldSpecs"].append(column("city", "STRING"))
    api.put(f"/schemas/{table.raw_name}", table.schema)
    assert {version: exported_rows(table, version) for version in seen} == seen
    assert [row["clicks"] for row in seen[2]] == [0, 1, 1, 1, 1]

    cli, output = Cli(api.url), tmp_path / "rows.csv"
    cli.fails("export", table.name, "--output", output, "--version", 9, naming=["no version 9", "latest is 4"])
    cli.fails("export", table.name, "--output", output, "--version", "x", naming=["--version"])
    result = run_tamp("export", table.name, "--controller", api.url, "--output", output, env={"TAMP_VERSION": "1"})
    assert "at version 4" in result.stdout


def test_export_of_a_version_whose_files_are_gone_says_so(new_table, api, tmp_path):
    table = new_table(daily_rollup())
    [first] = table.load(events(days_ago(3)))
    [file] = table.files()
    table.merge()
    file.unlink()
    naming = ["version 1", first, "deleted"]
    Cli(api.url).fails("export", table.name, "--output", tmp_path / "rows.csv", "--version", 1, naming=naming)


def test_link_to_zookeeper_cut_between_the_commit_and_the_delta_write(tmp_path):
    zookeeper = ZooKeeper(tmp_path / "zookeeper")
    cluster = Cluster(zookeeper, tmp_path / "cluster", session_timeout="4s")
    try:
        controller = cluster.start_controller()
        cluster.start_minion()
        table = Table(cluster, make_schema("clicks"), make_config("clicks", daily_rollup()))
        location = published(table)["location"]
        obstacle = Path(location, "_delta_log", f"{1:020}.json")
        obstacle.mkdir()
        table.load_days([3], files_per_day=2)
        assert obstacle.name in wait_until(lambda: table.snapshot().get("publishProblem"), "publishing fails")
        metrics = cluster.api.metrics()
        assert metrics['tamp_publish_lag_commits{table="clicks_OFFLINE"}'] == 2
        assert metrics['tamp_publish_lag_seconds{table="clicks_OFFLINE"}'] > 0

        zookeeper.freeze()
        controller.wait_until(lambda: not controller.api.is_healthy(), "the controller gives up its session")
        obstacle.rmdir()
        assert [reader.rows(location) for reader in READERS] == [[], []]
        zookeeper.thaw()
        controller.wait_until(controller.api.is_healthy, "the controller leads again")

        assert len(assert_readers_agree(table)) == 100
        assert cluster.api.metrics()['tamp_publish_lag_seconds{table="clicks_OFFLINE"}'] == 0
        assert table.merge()
        table.assert_holds(DAILY_SUMS)
        assert_readers_agree(table)
    finally:
        cluster.stop()
        zookeeper.kill()
