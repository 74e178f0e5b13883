"""SegmentGenerationAndPushTask: folders of files, each loaded once."""

import json
import os
from pathlib import Path
from urllib.parse import quote

import fastavro
import pyarrow as pa
import pytest

from api import wait_until
from delta_tables import UPSERT, changes
from readers import assert_readers_agree
from s3 import assert_exports
from servers import Cli, Cluster, Server
from tables import Table, days_ago, event, events, file_bytes, level, make_config, make_schema, tasks, to_arrow

IMPORT = "SegmentGenerationAndPushTask"
HEADER = "page,country,clicks,revenue,ts\n"


def serve(folder):
    return Server(folder / "log", "standalone", "--data-dir", folder / "data", "--ingest-roots", folder)


@pytest.fixture
def server(tmp_path):
    (tmp_path / "in").mkdir()
    running = serve(tmp_path)
    yield running
    assert not running.is_running() or running.stop() == 0


def importing(host, name, *maps, block=None, schema=None, **config):
    config["ingestionConfig"] = {"batchIngestionConfig": {"batchConfigMaps": list(maps)}}
    config["task"] = tasks(MergeRollupTask=level(), **{IMPORT: block or {}})
    return Table(host, make_schema(name, **(schema or {})), make_config(name, **config))


def put(table, path, rows, expected=True):
    data = to_arrow(table.schema, rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(file_bytes(data, "parquet" if path.suffix == ".parquet" else "csv"))
    if expected:
        table.loaded.append(data)


def reasons(table):
    return {uri.rpartition("/")[2]: reason for uri, reason in table.skipped(IMPORT).items()}


def total(table, task_names, figure):
    return sum(int(result[figure]) for result in table.results(*task_names))


def test_each_file_is_loaded_once_through_merges_and_restarts_and_is_left_as_it_was(server, tmp_path):
    folder = tmp_path / "in"
    source = {"inputDirURI": folder.as_uri(), "includeFileNamePattern": "glob:**/*.{csv,parquet}"}
    source["excludeFileNamePattern"] = "regex:.*draft.*"
    table = importing(server, "events", source, block={"maxNumFilesPerTask": "20"})
    for number in range(48):
        name = f"{number % 3}/part {number}%.{'csv' if number % 2 else 'parquet'}"
        put(table, folder / name, events(days_ago(5), 5, seed=number))
    put(table, folder / os.fsdecode(b"caf\xe9.csv"), events(days_ago(5), 5, seed=-1))
    for ignored in ("draft.csv", "notes.txt", ".part.csv", "_temporary/0/a.csv", "table/a.csv"):
        put(table, folder / ignored, events(days_ago(5)), expected=False)
    (folder / "table" / "_delta_log").mkdir()
    (folder / "link.csv").symlink_to(folder / "draft.csv")
    (folder / "empty.csv").touch()
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}

    printed = Cli(server.url).text("task", "run", IMPORT, "--table", "events", "--until-done")

    assert "3 subtask(s) completed in 1 round(s)" in printed
    assert len(table.segments()) == 3
    table.assert_holds()
    assert "is a Delta table" in table.plan(IMPORT)["warnings"][0]
    assert [reasons(table)[name] for name in ("draft.csv", "notes.txt", "empty.csv")] == ["NOT_MATCHED"] * 2 + ["EMPTY"]

    table.merge()
    assert server.stop() == 0
    table.host = serve(tmp_path)
    try:
        put(table, folder / "new.csv", events(days_ago(4)))
        assert total(table, table.run_until_done(IMPORT), "filesLoaded") == 1
        table.assert_holds()
    finally:
        assert table.host.stop() == 0
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in before}


def test_another_spelling_of_the_folder_loads_nothing_twice(server, tmp_path):
    table = importing(server, "events", {"inputDirURI": str(tmp_path / "in")})
    put(table, tmp_path / "in" / "a.csv", events(days_ago(5)))
    assert len(table.run_until_done(IMPORT)) == 1
    (tmp_path / "alias").symlink_to("in")

    body = {"taskType": IMPORT, "tableName": "events", "taskConfigs": {"inputDirURI": f"file:{tmp_path}/alias/"}}
    assert table.api.post("/tasks/execute", body) == {}
    table.assert_holds()


def test_a_bad_file_holds_up_no_other_and_is_parked_until_it_is_mended(server, tmp_path):
    folder, cli = tmp_path / "in", Cli(server.url)
    table = importing(server, "events", {"inputDirURI": folder.as_uri()})
    put(table, folder / "a.csv", events(days_ago(5)))
    (folder / "b.csv").write_text(f"{HEADER}home,SE,1,0.5,{days_ago(5)}\nhome,SE,many,0.5,{days_ago(5)}\n")
    put(table, folder / "c.csv", events(days_ago(4)))

    cli.fails("task", "run", IMPORT, "--table", "events", "--until-done", naming=["b.csv", "line 3", "'many'"])

    table.assert_holds()
    assert reasons(table) == {"a.csv": "ALREADY_LOADED", "b.csv": "PARKED", "c.csv": "ALREADY_LOADED"}
    [parked] = cli.json("task", "parked")
    put(table, folder / "b.csv", events(days_ago(3)))
    cli.text("task", "retry", parked["taskId"])
    wait_until(lambda: reasons(table)["b.csv"] == "ALREADY_LOADED", "the mended file is loaded")
    table.assert_holds()


def test_files_past_retention_and_files_that_grew_are_reported(server, tmp_path):
    folder = tmp_path / "in"
    retention = {"retentionTimeUnit": "DAYS", "retentionTimeValue": "10"}
    table = importing(server, "events", {"inputDirURI": folder.as_uri()}, segments=retention)
    put(table, folder / "mixed.csv", events(days_ago(20)) + events(days_ago(2)))
    put(table, folder / "old.csv", events(days_ago(20), seed=1), expected=False)

    assert total(table, table.run_until_done(IMPORT), "filesPastRetention") == 1

    with (folder / "mixed.csv").open("a") as file:
        file.write(f"home,SE,1,0.5,{days_ago(1)}\n")
    table.assert_holds()
    assert reasons(table) == {"mixed.csv": "CHANGED_SINCE_LOAD", "old.csv": "PAST_RETENTION"}
    printed = Cli(server.url).text("plan", "events", "--task-type", IMPORT)
    assert "1 file(s) have changed in size" in printed
    assert "skips 1 file as PAST_RETENTION" in printed

    table.config["segmentsConfig"]["retentionTimeValue"] = "30"
    table.save_config().json()
    table.loaded.append(to_arrow(table.schema, events(days_ago(20), seed=1)))
    table.run_until_done(IMPORT)
    table.assert_holds()


def test_files_larger_than_memory_load_whole_or_not_at_all(tmp_path):
    flags = ["--data-dir", tmp_path / "data", "--ingest-roots", tmp_path, "--memory-limit", "128M", "--slots", 1]
    server = Server(tmp_path / "log", "standalone", *flags)
    try:
        table = importing(server, "events", {"inputDirURI": str(tmp_path / "in")})
        (tmp_path / "in").mkdir()
        part = to_arrow(table.schema, events(days_ago(5), 1000))
        large = pa.concat_tables([part] * 600)
        bad_end = to_arrow(table.schema, [event(None)])
        for name, data in {"a": large, "b": pa.concat_tables([large, bad_end]), "c": part}.items():
            (tmp_path / "in" / f"{name}.parquet").write_bytes(file_bytes(data))
        table.loaded = [large, part]
        assert total(table, [table.merge_once(IMPORT)], "filesRefused") == 1
        table.assert_holds()

        (tmp_path / "in" / "b.parquet").write_bytes(file_bytes(large))
        table.loaded.append(large)
        table.run_until_done(IMPORT)
        table.assert_holds()
    finally:
        assert server.stop() == 0


def test_a_schedule_loads_an_upsert_table_in_the_order_of_the_names(server, tmp_path):
    folder = tmp_path / "in"
    config = make_config("keyed", upsertConfig=UPSERT["upsertConfig"], task=tasks())
    table = Table(server, make_schema("keyed", **UPSERT["schema"]), config)
    put(table, folder / "1.csv", changes(range(10), 5))
    put(table, folder / "2.csv", [row | {"n": 99} for row in changes(range(3), 5)] + changes([9], 6, gone=True))

    table.set_task(IMPORT, inputDirURI=folder.as_uri(), schedule="* * * * * ?").json()

    wait_until(table.segments, "the schedule has fired")
    assert sorted(row["n"] for row in assert_readers_agree(table)) == [5] * 6 + [99] * 3
    assert table.api.get(f"/tables/{table.name}/keyCount")["keyCount"] == 9


def test_a_bucket_is_loaded_with_its_folders_as_columns_by_a_minion_that_knows_no_endpoint(
    zookeeper, minio, tmp_path_factory
):
    cluster = Cluster(zookeeper, tmp_path_factory.mktemp("cluster"), env=minio.env)
    cluster.start_controller()
    try:
        top = f"s3://{minio.new_bucket()}/raw data"
        table = importing(cluster, "events", {"inputDirURI": f"{top}/", "input.fs.prop.region": minio.region})
        for country in ("SE", "BR"):
            for seed in range(20):
                data = to_arrow(table.schema, [row | {"country": country} for row in events(days_ago(3), seed=seed)])
                minio.put(f"{top}/country={country}/{seed}.parquet", file_bytes(data.drop_columns("country")))
                table.loaded.append(data)
        [subtask] = table.plan(IMPORT)["subtasks"]
        # So that the minion cannot turn to AWS.
        assert quote(quote(minio.endpoint, safe=""), safe="") in subtask["configs"]["folderAddress"]
        cluster.env = minio.credentials
        cluster.start_minion()

        assert total(table, table.run_until_done(IMPORT), "filesLoaded") == 40
        assert_exports(table, cluster.folder)
    finally:
        assert cluster.stop() in ([0, 0], [0])


def test_pinots_own_sample_imports_its_avro_files(public_data, tmp_path):
    sample = public_data / "pinot" / "airlineStats"
    server = Server(tmp_path / "log", "standalone", "--data-dir", tmp_path / "data", "--ingest-roots", sample)
    try:
        config = json.loads((sample / "airlineStats_offline_table_config.json").read_text())
        config["ingestionConfig"]["batchIngestionConfig"]["batchConfigMaps"][0]["inputDirURI"] = sample.as_uri()
        config["segmentsConfig"] |= {"retentionTimeUnit": "DAYS", "retentionTimeValue": "36500"}
        table = Table(server, json.loads((sample / "airlineStats_schema.json").read_text()), config)
        table.run_until_done(IMPORT)

        flights = []
        for path in sample.glob("*.avro"):
            with path.open("rb") as file:
                flights += [(row["FlightNum"], row["DaysSinceEpoch"]) for row in fastavro.reader(file)]
        assert table.rows("FlightNum", "DaysSinceEpoch") == sorted(flights) != []
    finally:
        assert server.stop() == 0


def test_bad_settings_and_closed_folders_are_refused_by_name(server, tmp_path):
    table = importing(server, "events")

    def execute(**settings):
        body = {"taskType": IMPORT, "tableName": "events", "taskConfigs": settings}
        return table.api.request("POST", "/tasks/execute", body)

    inside = str(tmp_path / "in")
    execute().assert_error(400, "inputDirURI is required")
    execute(inputDirURI="hdfs://files").assert_error(400, "inputDirURI", "s3://")
    execute(inputDirURI=str(Path(__file__).parent)).assert_error(400, "--ingest-roots")
    execute(inputDirURI=f"{inside}/absent").assert_error(400, "is not a folder")
    execute(inputDirURI=str(tmp_path / "data" / "metastore")).assert_error(400, "the server's own")
    execute(inputDirURI=inside, includeFileNamePattern="*.csv").assert_error(400, "includeFileNamePattern", "glob:")
    execute(inputDirURI=inside, excludeFileNamePattern="regex:(").assert_error(400, "excludeFileNamePattern")
    execute(inputDirURI=inside, inputFormat="orc").assert_error(400, "orc")
    execute(inputDirURI=inside, **{"recordReader.prop.delimiter": "ab"}).assert_error(400, "delimiter")

    # The folder above holds the table's own files.
    table.load(events(days_ago(2)))
    assert_readers_agree(table)
    assert execute(inputDirURI=str(tmp_path), includeFileNamePattern="glob:**.parquet").json() == {}
