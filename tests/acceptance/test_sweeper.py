"""Which files the sweeper deletes and which it spares, and holds."""

import contextlib
import os
import time
from pathlib import Path

import pytest

from api import wait_until
from readers import READERS, assert_readers_agree, published
from servers import Cli
from tables import Table, column, days_ago, event, events, level, make_config, make_schema

MIN_GRACE = "controller.sweeper.minGracePeriod"
NO_GRACE = {"replacedSegmentsRetentionPeriod": "0s", "deletedSegmentsRetentionPeriod": "0s"}
COMPACTION = "UpsertCompactionTask"
KEYED = {"dimensionFieldSpecs": [column("page", "STRING")], "primaryKeyColumns": ["page"]}
UPSERT = {
    "upsertConfig": {"mode": "FULL"},
    "task": {"taskTypeConfigsMap": {COMPACTION: {"bufferTimePeriod": "0d", "invalidRecordsThresholdCount": "1"}}},
}
ATTEMPT = "0123456789abcdef"


@pytest.fixture
def short_grace(cluster_config):
    cluster_config({MIN_GRACE: "1s"})


def sweep(table, **query):
    return table.api.post(f"/tables/{table.name}/sweep", **query)


def paths(tally):
    return {file["path"] for file in tally["listed"]}


def root_of(table):
    return Path(published(table)["location"])


def wait_for_loads(table):
    """A load is published, and its upload deleted, after its reply."""
    root = root_of(table)
    wait_until(lambda: not any(root.glob("_tamp/uploads/*")), "the uploads are deleted")


def files_under(root):
    return {str(file.relative_to(root)) for file in root.rglob("*") if not file.is_dir()}


def age(root):
    month_ago = time.time() - 30 * 86400
    for file in root.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # A sweep or a checkpoint may be under way.
            os.utime(file, (month_ago, month_ago), follow_symlinks=False)


def make_versions(table, count):
    """Commits that change no row."""
    for _ in range(count):
        table.config["metadata"] = {"customConfigs": {"note": str(time.monotonic_ns())}}
        table.save_config().json()
        published(table)


def test_a_dry_run_tells_what_a_sweep_then_does(api, cluster, new_table, short_grace):
    table = new_table(level(), segments={"replacedSegmentsRetentionPeriod": "0s"})
    [name] = table.load([event(days_ago(1))])
    table.loaded.clear()
    api.delete(f"/segments/{table.name}/{name}")
    table.load_days([3])
    replaced = {file.name: file.stat().st_size for file in table.files()}
    table.merge()
    root = root_of(table)
    before = files_under(root)

    wait_until(lambda: sweep(table, dryRun="true")["deleted"]["files"], "the replaced files are due")
    cli = Cli(cluster.url)
    assert "Would delete 3 files" in cli.text("table", "sweep", table.name, "--dry-run")
    forecast = cli.json("table", "sweep", table.name, "--dry-run")
    assert {file["path"]: file["bytes"] for file in forecast["deleted"]["listed"]} == replaced
    [kept] = forecast["kept"]["listed"]
    assert (kept["path"], kept["reason"]) == (f"{name}.parquet", "GRACE_PERIOD")
    assert 6.9 < (kept["untilMs"] / 1000 - time.time()) / 86400 <= 7
    assert files_under(root) == before

    assert cli.json("table", "sweep", table.name) == forecast | {"dryRun": False}
    assert before - files_under(root) == set(replaced)
    assert api.metrics()[f'tamp_swept_bytes_total{{kind="segment",table="{table.name}"}}'] == sum(replaced.values())
    assert api.metrics()[f'tamp_files_deleted_total{{table="{table.name}"}}'] == 3
    table.assert_holds()


def test_only_tamps_own_leavings_go(new_table, tmp_path):
    table = new_table()
    table.load_days([3], files_per_day=1)
    wait_for_loads(table)
    root = root_of(table)
    segment = f"{table.raw_name}_1_2_{ATTEMPT}_0.parquet"
    leavings = {
        segment: "ABANDONED",
        f".{ATTEMPT}.{segment}.tmp": "TEMPORARY",
        f".{ATTEMPT}.tmp": "TEMPORARY",
        f"_delta_log/.{ATTEMPT}.00000000000000000009.json.tmp": "TEMPORARY",
        f"_tamp/commits/.{ATTEMPT}.00000000000000000009.json.tmp": "TEMPORARY",
        "_tamp/uploads/0a1b2c3d-0000-4000-8000-00000000abcd": "UPLOAD",
    }
    others = ["notes.txt", "part-0.parquet", f"old_{segment}", f"backup/{segment}", "_tamp/uploads/mine.csv"]
    others += [f"_tamp/dead-letters/0-1-{ATTEMPT}.jsonl", ".notes.tmp"]
    for name in [*leavings, *others]:
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("abc")
    outside = tmp_path / f".{ATTEMPT}.tmp"
    outside.write_text("abc")
    age(tmp_path)
    (root / f"{table.raw_name}_{ATTEMPT}_1.parquet").symlink_to(outside)
    (root / "_tamp" / "checkpoints").symlink_to(tmp_path)

    young = sweep(table)
    assert (young["deleted"]["files"], paths(young["kept"])) == (0, set(leavings))
    age(root)
    before = files_under(root)
    deleted = sweep(table)["deleted"]

    assert {file["path"]: file["kind"] for file in deleted["listed"]} == leavings
    assert deleted["byKind"]["TEMPORARY"] == {"files": 4, "bytes": 12}
    assert before - files_under(root) == set(leavings)
    assert outside.exists()
    table.assert_holds()


def test_the_partial_output_of_a_killed_minion_is_removed(own_cluster):
    own_cluster.start_controller()
    victim = own_cluster.start_minion()
    own_cluster.api.post("/cluster/configs", {MIN_GRACE: "1s"})
    config = make_config("events", level(maxNumRecordsPerSegment="10"), NO_GRACE)
    table = Table(own_cluster, make_schema("events"), config)
    table.load(events(days_ago(3), count=5000))
    root = root_of(table)

    task = table.schedule()
    deadline = time.monotonic() + 60
    while not any(root.glob("merged_*")):  # With no pause, to catch it among its 500 files.
        assert time.monotonic() < deadline
    victim.kill()
    partial = set(root.glob("*merged_*"))
    own_cluster.start_minion()
    assert own_cluster.api.wait_for_task(task) == "COMPLETED"
    assert partial.isdisjoint(table.files()), "the minion finished before it was killed"
    assert all(file.exists() for file in partial)

    own_cluster.api.run_retention()
    live = set(table.files())
    wait_until(lambda: {file for file in root.iterdir() if file.is_file()} == live, "only the live files are left")
    table.assert_holds()


def test_all_that_the_latest_version_needs_outlives_every_period(new_table, short_grace):
    table = new_table(schema=KEYED, segments=NO_GRACE | {"logRetentionPeriod": "0s"}, **UPSERT)
    table.load([event(days_ago(9), page=str(page)) for page in range(20)])
    table.load([event(days_ago(8), page=str(page), clicks=2) for page in range(5)])
    task = table.api.post("/tasks/schedule", taskType=COMPACTION, tableName=table.name)[COMPACTION]
    assert table.api.wait_for_task(task) == "COMPLETED"  # Its output has a bitmap of row ids.
    for page in ("10", "11"):
        table.load([event(days_ago(7), page=page, clicks=3)])
    make_versions(table, 110)
    root = root_of(table)
    rows = assert_readers_agree(table)
    assert len(list(root.glob("deletion_vector_*"))) == 3

    def swept():
        age(root)
        return sweep(table)["kept"]["files"] == 0 and not (root / "_delta_log" / f"{0:020}.json").exists()

    wait_until(swept, "everything that is due is gone")

    assert len(list(root.glob("deletion_vector_*"))) == 1
    assert set(root.glob("*.parquet")) == set(table.files())
    assert len(list(root.glob("_tamp/checkpoints/*"))) == 1
    assert assert_readers_agree(table) == rows
    table.load([event(days_ago(6), page="12", clicks=4), event(days_ago(10), page="13", clicks=5)])
    assert sorted(row["clicks"] for row in assert_readers_agree(table)) == [1] * 12 + [2] * 5 + [3, 3, 4]
    assert table.api.get(f"/tables/{table.name}/keyCount")["keyCount"] == 20


def test_versions_within_the_log_retention_are_read_after_a_clean_up(new_table):
    table = new_table()
    table.load_days([3])
    make_versions(table, 222)
    root = root_of(table)
    wait_until(lambda: len(list(root.glob("_tamp/checkpoints/*.json"))) == 2, "there are two checkpoints")
    table.load_days([2])
    wait_for_loads(table)
    # Once aged, a file that is still being written would be swept as a leaving.
    wait_until(lambda: not any(root.rglob(".*.tmp")), "no checkpoint is being written")
    age(root)
    for version in range(156, published(table)["version"] + 1):
        (root / "_delta_log" / f"{version:020}.json").touch()
    oldest = max(v for file in root.glob("_delta_log/*.parquet") if (v := int(file.name[:20])) <= 155)
    own_oldest = min(int(file.name[:20]) for file in root.glob("_tamp/checkpoints/*.json"))
    version = table.snapshot()["version"]

    assert set(sweep(table)["deleted"]["byKind"]) == {"DELTA_LOG", "HISTORY"}

    assert table.snapshot()["version"] == version
    assert min(file.name for file in root.glob("_delta_log/*.json")) == f"{oldest:020}.json"
    assert min(file.name for file in root.glob("_tamp/commits/*")) == f"{own_oldest:020}.json"
    assert len(assert_readers_agree(table, 155)) == 150
    assert len(assert_readers_agree(table)) == 300
    assert all(len(reader.rows(root, oldest)) == 150 for reader in READERS)


def test_a_hold_stops_expiry_and_deletion_until_it_is_released(api, cluster, new_table, short_grace):
    table = new_table(level(), segments=NO_GRACE | {"retentionTimeUnit": "DAYS", "retentionTimeValue": "10"})
    cli = Cli(cluster.url)
    cli.text("table", "hold", table.raw_name, "--reason", "case 12\n")
    assert api.get(f"/tables/{table.name}/hold")["reason"] == "case 12\n"
    assert "case 12\\x0a" in cli.text("table", "show", table.name).lower()
    assert api.metrics()[f'tamp_table_on_hold{{table="{table.name}"}}'] == 1
    [expired] = table.load([event(days_ago(20))])
    table.load_days([3])
    files = table.files()
    assert table.merge()

    api.request("DELETE", f"/segments/{table.name}/{expired}").assert_error(409, "hold", "case 12")
    api.request("DELETE", f"/tables/{table.name}").assert_error(409, "hold", "case 12")
    cli.fails("table", "sweep", table.name, naming=["hold", "case 12"])
    wait_until(lambda: cli.text("table", "sweep", table.name, "--dry-run").count("ON_HOLD") == 3, "files are due")
    api.run_retention()
    table.assert_holds()
    assert all(file.exists() for file in files)

    assert cli.json("table", "release", table.name)["held"] is False
    api.run_retention()
    wait_until(lambda: not any(file.exists() for file in files), "the files are deleted")
    assert "On hold" not in cli.text("table", "show", table.name)


def test_mistakes_are_refused(api, new_table):
    table = new_table()
    route = f"/tables/{table.name}"
    api.request("POST", f"{route}/sweep", dryrun="true").assert_error(400, "dryrun")
    for value in ("yes", "", ["false", "true"]):
        api.request("POST", f"{route}/sweep", dryRun=value).assert_error(400, "dryRun")
    api.request("POST", "/tables/nowhere/sweep").assert_error(404, "nowhere")
    api.request("PUT", f"{route}/hold", {"why": "x"}).assert_error(400, "why")
    api.request("PUT", f"{route}/hold", {"reason": 1}).assert_error(400, "reason")
    api.request("PUT", f"{route}/hold", reason="x" * 1001).assert_error(400, "1000 bytes")
    api.request("POST", "/cluster/configs", {MIN_GRACE: "0s"}).assert_error(400, MIN_GRACE)
    assert api.delete(f"{route}/hold")["held"] is False
    assert table.snapshot()["version"] == 0
