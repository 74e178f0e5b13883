"""Staging a set of segments, switching to it and going back."""

import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from api import wait_until
from servers import start_standalone
from tables import Table, days_ago, events, file_bytes, level, make_config, make_schema, to_arrow
from versions import KEYED, LATEST, UPSERT, Versions, key_gauges, keyed_rows, partitioned

OLD, OTHER, NEW, NEWER = (events(days_ago(3), count=20 + seed, seed=seed) for seed in range(4))


def test_part_of_a_table_is_replaced_and_put_back(new_table):
    table = new_table()
    versions = Versions(table)
    assert versions.entries() == {}
    old = table.load(OLD)
    entry = versions.stage(old, first=NEW, second=NEWER)
    other = table.load(OTHER)
    versions.assert_shows(OLD + OTHER)
    assert table.api.get(f"/segments/{table.name}") == [{"OFFLINE": sorted(old + other)}]
    about = versions.entries()[entry]
    assert (about["segmentsFrom"], about["segmentsTo"], about["state"]) == (old, ["first", "second"], "IN_PROGRESS")

    versions.end(entry, cleanup="true").assert_empty()
    version = table.snapshot()["version"]
    versions.end(entry).assert_empty()
    assert table.snapshot()["version"] == version
    assert table.segment_names() == {"first", "second", *other}
    versions.assert_shows(OTHER + NEW + NEWER)

    versions.revert(entry).assert_empty()
    versions.assert_shows(OLD + OTHER)
    assert versions.states() == {entry: "REVERTED"}
    versions.revert(entry).assert_error(409, "reverted already")
    versions.end(entry).assert_error(409, "was reverted")


def test_a_switch_takes_all_the_names_or_a_stated_subset(new_table):
    table = new_table()
    versions = Versions(table)
    entry = versions.start(table.load(OLD), ["kept", "unwanted", "never"])
    versions.upload("kept", NEW).json()
    versions.upload("unwanted", OTHER).json()
    versions.end(entry).assert_error(409, "'never' has not been uploaded")
    versions.end(entry, {"segmentsTo": ["stranger"]}).assert_error(400, "'stranger'")
    versions.assert_shows(OLD)
    for _ in range(2):
        versions.end(entry, {"segmentsTo": ["kept"]}).assert_empty()
    versions.end(entry, {"segmentsTo": ["unwanted"]}).assert_error(409, "other segmentsTo")
    versions.assert_shows(NEW)


def test_a_revert_before_the_switch_needs_force_and_turns_late_uploads_away(new_table, cluster_config):
    cluster_config({"controller.sweeper.minGracePeriod": "1s"})
    table = new_table(segments={"deletedSegmentsRetentionPeriod": "0d"})
    versions = Versions(table)
    entry = versions.start(table.load(OLD), ["early", "late"])
    versions.upload("early", NEW).json()
    folder = table.files()[0].parent
    assert len(list(folder.glob("*.parquet"))) == 2
    versions.revert(entry).assert_error(409, "forceRevert")
    versions.revert(entry, forceRevert="true").assert_empty()
    versions.upload("late", NEWER).assert_error(409, "reverted")
    wait_until(lambda: list(folder.glob("*.parquet")) == table.files(), "the staged file is deleted")
    versions.assert_shows(OLD)


def test_refusals_name_their_cause_and_change_nothing(new_table):
    table = new_table()
    versions = Versions(table)
    old = table.load(OLD)
    entry = versions.start(old, ["new"])
    version = table.snapshot()["version"]
    versions.try_start([], []).assert_error(400, "both empty")
    versions.try_start(["absent"], []).assert_error(409, "'absent'")
    versions.try_start(old, ["other"]).assert_error(409, entry)
    versions.try_start([], ["new"]).assert_error(409, "'new' is in use")
    versions.try_start(old, ["../up"], forceCleanup="true").assert_error(400, "'../up'")
    versions.call("startReplaceSegments", {"segmentFrom": old, "segmentsTo": ["a"]}).assert_error(400, "segmentFrom")
    versions.call("startReplaceSegments", {"segmentsTo": "a"}).assert_error(400, "segmentsTo", "array")
    table.api.request("GET", f"/segments/{table.raw_name}/lineage").assert_error(400, "type")
    table.api.request("DELETE", f"/segments/{table.name}/{old[0]}").assert_error(409, entry)
    versions.end("unknown").assert_error(404, "'unknown'")
    versions.revert("unknown").assert_error(404, "'unknown'")
    assert table.snapshot()["version"] == version

    second = versions.start(old, ["new"], forceCleanup="true")
    assert versions.states() == {entry: "REVERTED", second: "IN_PROGRESS"}


def test_readers_never_see_a_mix(new_table):
    table = new_table()
    versions = Versions(table)
    for part in range(3):
        table.load(keyed_rows([part], clicks=0))
    done = threading.Event()
    seen = set()

    def read():
        with duckdb.connect() as db:
            while not done.is_set():
                files = db.read_parquet([str(file) for file in table.files()])
                seen.update(files.aggregate("count(*), min(clicks), max(clicks)").fetchall())

    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read)
        try:
            for round_ in range(1, 5):
                uploads = {f"r{round_}_{part}": keyed_rows([part], clicks=round_) for part in range(3)}
                entry = versions.replace(table.segment_names(), **uploads)
                wait_until(lambda n=round_: (3, n, n) in seen or reader.done(), "the reader sees the new version")
                if round_ % 2:
                    versions.revert(entry).assert_empty()
        finally:
            done.set()
        reader.result()
    assert seen == {(3, n, n) for n in range(5)}


def test_merges_spare_staged_inputs_and_merged_outputs_cannot_be_reverted(new_table):
    table = new_table(level())
    versions = Versions(table)
    entry = versions.stage(table.load(OLD) + table.load(OTHER), first=NEW, second=NEWER)
    assert set(table.skipped().values()) == {"CLAIMED"}
    assert not table.merge()
    versions.end(entry).assert_empty()
    assert table.merge()
    versions.revert(entry).assert_error(409, "merged")
    versions.assert_shows(NEW + NEWER)


def test_a_backup_and_an_abandoned_entry_expire(new_table, cluster_config):
    cluster_config({"controller.sweeper.minGracePeriod": "1s"})
    table = new_table()
    versions = Versions(table)
    old = table.load(OLD)
    [old_file] = table.files()
    completed = versions.replace(old, new=NEW)
    abandoned = versions.stage(["new"], newer=NEWER)
    table.api.run_retention()
    assert versions.states() == {completed: "COMPLETED", abandoned: "IN_PROGRESS"}
    assert old_file.exists()

    table.config["segmentsConfig"]["replacedSegmentsRetentionPeriod"] = "0s"
    table.save_config().json()
    wait_until(lambda: not old_file.exists(), "the backup's file is deleted")
    versions.revert(completed).assert_error(404, completed)

    table.config["segmentsConfig"]["lineageEntryCleanupRetentionPeriod"] = "0s"
    table.save_config().json()
    table.api.run_retention()
    assert versions.states().get(abandoned) != "IN_PROGRESS"
    wait_until(lambda: not versions.entries(), "the reverted entry is forgotten")
    versions.assert_shows(NEW)


@pytest.mark.parametrize("kind", [{"schema": KEYED}, UPSERT], ids=["keyed", "upsert"])
def test_a_keyed_table_is_replaced_whole_and_a_revert_loses_no_load(new_table, kind):
    table = new_table(**kind)
    versions = Versions(table)
    old = table.load(keyed_rows(range(5), 1)) + table.load(keyed_rows(range(5, 9), 1))
    versions.try_start(old[:1], ["new"]).assert_error(409, "replaced whole")
    new, later = keyed_rows(range(3), 2), keyed_rows([7], 3)
    entry = versions.stage(old, new=new)
    table.upload("later.parquet", file_bytes(to_arrow(table.schema, later))).assert_error(409, entry)
    versions.upload("stranger", later).assert_error(409, entry)
    versions.end(entry).assert_empty()
    table.load(later)
    versions.revert(entry).assert_error(409, "would lose")
    versions.assert_shows(new + later)


def test_an_upsert_table_is_reverted_after_a_compaction_and_loads_on(new_table):
    compaction = {"bufferTimePeriod": "0s", "invalidRecordsThresholdCount": "1"}
    tasks = {"taskTypeConfigsMap": {"UpsertCompactionTask": compaction}}
    table = new_table(**UPSERT, tableIndexConfig=partitioned(2), task=tasks)
    versions = Versions(table)
    old = keyed_rows(range(20), 1, days_ago(2))
    table.load(old)
    # Older than the current rows, which must not count against them.
    first, second = keyed_rows(range(10, 40), 2), keyed_rows(range(30, 45), 3)
    entry = versions.stage(table.segment_names(), first=first, second=second)
    versions.assert_shows(old)
    versions.end(entry).assert_empty()
    versions.assert_shows(first + second, LATEST)

    task = table.api.post("/tasks/schedule", tableName=table.name)["UpsertCompactionTask"]
    assert table.api.wait_for_task(task) == "COMPLETED"
    assert sum(segment["rows"] for segment in table.segments()) == 35
    versions.revert(entry).assert_empty()
    versions.assert_shows(old)

    later = keyed_rows(range(15, 35), 4) + keyed_rows(range(5), 5, days_ago(1))
    table.load(later)
    versions.assert_shows(old + later, LATEST)
    assert table.api.get(f"/tables/{table.name}/keyCount")["keyCount"] == 35


def test_a_staged_upsert_table_outlives_a_restart(standalone, tmp_path):
    table = Table(standalone, make_schema("staged", **KEYED), make_config("staged", upsertConfig={"mode": "FULL"}))
    versions = Versions(table)
    old, first, second = keyed_rows(range(9), 1), keyed_rows(range(4), 2), keyed_rows(range(2, 6), 3)
    entry = versions.start(table.load(old), ["first", "second"])
    versions.upload("first", first).json()
    standalone.kill()
    table.host = start_standalone(tmp_path)
    try:
        versions.assert_shows(old)
        versions.upload("second", second).json()
        versions.end(entry).assert_empty()
        versions.assert_shows(first + second, LATEST)
        versions.revert(entry).assert_empty()
        versions.assert_shows(old)
    finally:
        assert table.host.stop() == 0


def test_each_step_settles_with_the_subtasks_that_wait(own_cluster):
    own_cluster.start_controller()
    minion = own_cluster.start_minion()
    table = Table(own_cluster, make_schema("busy"), make_config("busy", level()))
    versions = Versions(table)
    old = table.load(OLD) + table.load(OTHER)
    assert minion.stop() == 0
    merge = table.schedule()
    entry = versions.start(old, ["new"])
    assert [subtask["state"] for subtask in table.api.subtasks(merge)] == ["DROPPED"]
    with ThreadPoolExecutor() as pool:
        upload = pool.submit(versions.upload, "new", NEW)
        wait_until(lambda: "has not finished" in versions.end(entry).text, "the upload holds up the switch")
        versions.revert(entry, forceRevert="true").assert_empty()
        upload.result().assert_error(409, "reverted")
    versions.assert_shows(OLD + OTHER)


def test_leader_and_standby_count_the_keys_of_each_version(own_cluster):
    leader = own_cluster.start_controller()
    standby = own_cluster.start_controller()
    own_cluster.start_minion()

    def expect(table, **counts):
        for server, replica in ((leader, "leader"), (standby, "follower")):
            wanted = {(role, replica): count for role, count in counts.items()}
            wait_until(lambda api=server.api, wanted=wanted: key_gauges(api, table) == wanted, f"gauges are {wanted}")
        reply = table.api.get(f"/tables/{table.name}/keyCount")
        assert [reply[key] for key in ("keyCount", "future", "backup")] == [
            counts.get(role) for role in ("current", "future", "backup")
        ]

    for name, config in (("plain", {}), ("upsert", {"upsertConfig": {"mode": "FULL"}})):
        table = Table(standby, make_schema(name, **KEYED), make_config(name, **config))
        versions = Versions(table)
        old = table.load(keyed_rows(range(9), 1))
        entry = versions.start(old, ["first", "second"])
        versions.upload("first", keyed_rows(range(4), 2), {"If-Match": "1"}).assert_error(409, "If-Match")
        versions.upload("first", keyed_rows(range(4), 2)).json()
        versions.upload("second", keyed_rows(range(2, 6), 3)).json()
        expect(table, current=9, future=6)
        versions.end(entry).assert_empty()
        expect(table, current=6, backup=9)
        versions.revert(entry).assert_empty()
        expect(table, current=9)


def test_an_upload_that_its_entry_no_longer_wants_is_refused(new_table):
    versions = Versions(new_table())
    rows = keyed_rows(range(3), 1)
    reverted = versions.start([], ["first"])
    versions.upload("first", rows, {"Idempotency-Key": "once"}).json()
    versions.revert(reverted, forceRevert="true").assert_empty()
    versions.upload("first", rows, {"Idempotency-Key": "once"}).assert_error(409, "reverted")

    ended = versions.start([], ["kept", "left_out"])
    versions.upload("kept", rows).json()
    versions.end(ended, {"segmentsTo": ["kept"]}).assert_empty()
    versions.upload("left_out", rows).assert_error(409, ended)
    assert versions.entries()[ended]["segmentsTo"] == ["kept"]
    versions.assert_shows(rows)
