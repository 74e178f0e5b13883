"""The client commands, run as a person or a script runs them."""

import json
import re
import signal
import subprocess

import pytest

from api import MERGE, wait_until
from servers import ENV, TAMP, Cli, free_port, run_tamp
from tables import (
    DAILY_SUMS,
    Table,
    column,
    daily_rollup,
    days_ago,
    event,
    events,
    file_bytes,
    level,
    make_config,
    make_schema,
    to_arrow,
)


@pytest.fixture
def cli(cluster):
    return Cli(cluster.url)


@pytest.fixture
def saved(tmp_path):
    """Saves JSON as Notepad does, with a byte-order mark and CRLF."""

    def save(name, document):
        (tmp_path / name).write_text(json.dumps(document, indent=2), encoding="utf-8-sig", newline="\r\n")
        return tmp_path / name

    return save


def write_events(table, path, seed=0):
    data = to_arrow(table.schema, events(days_ago(3), seed=seed))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(file_bytes(data))
    return data


def test_help_and_version_exit_0_and_misuse_exits_2():
    assert re.fullmatch(r"tamp \d+\.\d+\.\d+\n", run_tamp("--version").stdout)
    listed = re.findall(r"^  (\w+(?: \w+)?)  ", run_tamp("--help").stdout, re.M)
    assert {"standalone", "controller", "minion", "compact", "export", "load", "task run", "plan"} <= set(listed)
    for command in listed:
        result = run_tamp(*command.split(), "--help")
        assert (result.returncode, result.stdout.startswith(f"Usage: tamp {command} ")) == (0, True)
    for args, cause in [(["lod"], "'lod'"), (["plan", "t", "--jso"], "'--jso'"), (["load", "t"], "TABLE FILE...")]:
        result = run_tamp(*args)
        assert (result.returncode, result.stdout) == (2, "")
        assert cause in result.stderr


def test_output_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        assert run_tamp("--help", capture_output=False, stdout=full, stderr=subprocess.DEVNULL).returncode == 1


def test_the_controller_comes_from_a_config_file_and_is_named_when_it_is_down(cluster, tmp_path):
    config = tmp_path / "tamp.conf"
    config.write_text(f"controller = 127.0.0.1:{cluster.controller.port}/\r\ndata-dir = unused\r\n")
    assert run_tamp("table", "list", "--config", config).returncode == 0
    nobody = f"127.0.0.1:{free_port()}"
    Cli(nobody).fails("table", "list", "--config", config, naming=[nobody])


def test_a_table_is_created_shown_updated_and_deleted(cli, api, table_name, saved):
    schema, config = make_schema(table_name), make_config(table_name, daily_rollup(), colour="blue")
    files = ["--schema", saved("schema.json", schema), "--table", saved("table.json", config)]
    created = cli.run("table", "create", *files)
    assert created.stdout == f"Created table {table_name}_OFFLINE.\n"
    assert "colour" in created.stderr
    cli.fails("table", "create", *files, naming=["exists already"])
    assert f"{table_name}_OFFLINE" in cli.text("table", "list")

    schema["dimensionFieldSpecs"].append(column("tags", "STRING", singleValueField=False))
    saved("schema.json", schema)
    saved("table.json", make_config(table_name, level("week", bucket="7d")))
    cli.text("table", "update", *files)
    shown = cli.text("table", "show", table_name)
    assert re.search(r"tags +STRING\[\] +dimension", shown)
    assert re.search(r"week.bucketTimePeriod +7d", shown)

    cli.fails("table", "delete", table_name, naming=["--yes"])
    assert cli.on_terminal("table", "delete", table_name, typed="\n")[0] == 1
    assert api.request("GET", f"/tables/{table_name}").status == 200
    assert cli.on_terminal("table", "delete", table_name, typed="y\n")[0] == 0
    cli.fails("table", "show", table_name, naming=[table_name, "does not exist"])

    # The schema that was left behind does not bind the next table of this name.
    saved("schema.json", make_schema(table_name, dimensionFieldSpecs=[column("page", "INT")]))
    cli.text("table", "create", *files)
    assert cli.json("table", "delete", table_name, "--yes") == {"table": f"{table_name}_OFFLINE"}


def test_a_refused_table_names_its_file_and_leaves_no_schema(cli, api, table_name, saved):
    schema = saved("schema.json", make_schema(table_name))
    table = saved("table.json", make_config(table_name, level(bucket="soon")))
    cli.fails("table", "create", "--schema", schema, "--table", table, naming=["table.json", "bucketTimePeriod"])
    assert api.request("GET", f"/schemas/{table_name}").status == 404
    table.write_text('{\n"tableName": }')
    cli.fails("table", "create", "--schema", schema, "--table", table, naming=["table.json", "line 2"])


def test_a_name_with_both_types_needs_its_suffix(cli, new_table, saved):
    name = new_table().raw_name
    config = saved("table.json", make_config(name, tableType="REALTIME"))
    other = saved("other.json", make_schema(name, dimensionFieldSpecs=[]))
    cli.fails("table", "create", "--schema", other, "--table", config, naming=["differs"])
    cli.text("table", "create", "--schema", saved("schema.json", make_schema(name)), "--table", config)
    cli.fails("table", "delete", name, "--yes", naming=[f"{name}_OFFLINE or {name}_REALTIME"])
    cli.text("table", "delete", f"{name}_REALTIME", "--yes")
    assert cli.json("table", "show", name)["name"] == f"{name}_OFFLINE"


def test_a_retention_that_expires_rows_needs_force(cli, new_table, saved):
    table = new_table()
    table.load([event(days_ago(30))])
    week = {"retentionTimeUnit": "DAYS", "retentionTimeValue": "7"}
    config = saved("table.json", make_config(table.raw_name, segments=week))
    cli.fails("table", "update", "--table", config, naming=["--force"])
    cli.text("table", "update", "--table", config, "--force")
    assert re.search("Retention +7 DAYS", cli.text("table", "show", table.name))


def test_a_folder_is_loaded_planned_and_merged(cli, new_table, tmp_path):
    table = new_table(daily_rollup(bufferTimePeriod="1d"))
    table.loaded = [write_events(table, tmp_path / "in" / f"{seed} é&%.parquet", seed) for seed in range(6)]
    for ignored in ("_SUCCESS", ".0.parquet.crc"):
        (tmp_path / "in" / ignored).write_text("no data")
    loaded = cli.text("load", table.raw_name, tmp_path / "in", "--parallel", 3)
    assert loaded == f"Loaded 300 rows from 6 files into {table.name}.\n"
    table.assert_holds()
    [fresh] = table.load([event(days_ago(0))])
    assert [segment["name"] for segment in cli.json("table", "segments", table.name)] == [
        segment["name"] for segment in table.segments()
    ]

    plan = cli.text("plan", table.raw_name)
    assert f"{MERGE} on 6 segments, 300 rows" in plan
    assert f"1 segment as WITHIN_BUFFER\n  {fresh}" in plan

    [task] = cli.json("task", "run", MERGE, "--table", table.raw_name, "--repeat")["tasks"]
    table.assert_holds(DAILY_SUMS)
    assert re.search(f"{task['name']} +COMPLETED .* 1 completed", cli.text("task", "list", "--table", table.name))
    assert re.search(f"0 +{table.name} +COMPLETED", cli.text("task", "status", task["name"]))
    assert "Nothing to schedule" in cli.text("task", "run", "--table", table.name)
    assert cli.json("table", "show", table.name)["rows"] == len(table.rows("page"))


def test_a_bad_file_stops_the_load_and_the_report_says_where(cli, new_table, tmp_path):
    table = new_table()
    a, b, c = (tmp_path / f"{name}.parquet" for name in "abc")
    for path in (a, b, c):
        write_events(table, path)
    b.write_bytes(b.read_bytes()[:-20])
    result = cli.fails("load", table.name, a, b, c, naming=[str(b)])
    assert result.stdout.startswith(f"Loaded:\n  {a}\nNot loaded:\n  {b}\n  {c}\n")
    assert len(table.segments()) == 1

    report = json.loads(cli.fails("load", table.name, c, b, "--json", naming=[str(b)]).stdout)
    assert [file["state"] for file in report["files"]] == ["LOADED", "NOT_LOADED"]
    cli.fails("load", table.name, a, tmp_path / "absent.csv", naming=["absent.csv"])
    assert len(table.segments()) == 2


def test_reader_options_and_standard_input(cli, new_table):
    table = new_table()
    options = ["--format", "csv", "--reader-options", '{"delimiter": "~"}']
    result = cli.run("load", table.name, "-", *options, input=f"page~ts~spare\na,b;c~{days_ago(1)}~x\n", stdin=None)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("spare") == 1
    assert table.rows("page", "ts") == [("a,b;c", days_ago(1))]


def test_a_warning_that_files_share_is_printed_once_and_counted(cli, new_table, tmp_path):
    table = new_table()
    for number in range(4):
        (tmp_path / f"{number}.csv").write_text(f"page,country,clicks,revenue,ts,spare\na,b,1,1,{days_ago(1)},x\n")
    result = cli.run("load", table.name, tmp_path, "--json")
    first, rest = result.stderr.splitlines()
    assert re.search("0.csv.*spare", first)
    assert re.search("3 more files.*spare", rest)
    assert [len(file["warnings"]) for file in json.loads(result.stdout)["files"]] == [1, 1, 1, 1]


def test_bars_are_drawn_only_on_a_terminal(cli, new_table, tmp_path):
    table = new_table()
    write_events(table, tmp_path / "a.parquet")
    assert cli.run("load", table.name, tmp_path / "a.parquet").stderr == ""
    code, shown = cli.on_terminal("load", table.name, tmp_path / "a.parquet")
    assert code == 0
    assert re.search(r"\r\[#+\] 100% .*\r\x1b\[KLoaded 50 rows", shown)


def test_a_failed_task_exits_1_with_its_cause(cli, new_table, cluster_config):
    cluster_config({f"{MERGE}.maxAttemptsPerTask": "1"})
    table = new_table(daily_rollup())
    table.load_days([3])
    damaged = table.files()[0]
    damaged.write_bytes(damaged.read_bytes()[:-9])
    cli.fails("task", "run", "--table", table.name, naming=["FAILED", damaged.name])
    cli.fails("task", "status", "Task_a/b?c", naming=["Task_a/b?c"])
    cli.fails("task", "run", "Polish&Task", naming=["Polish&Task"])
    cli.fails("task", "run", MERGE, "--table", new_table().name, naming=["taskTypeConfigsMap"])


def test_waiting_can_be_cut_short(own_cluster, tmp_path):
    own_cluster.start_controller()
    minion = own_cluster.start_minion()
    cli = Cli(own_cluster.url)
    table = Table(own_cluster, make_schema("events"), make_config("events", daily_rollup()))
    table.load_days([3])
    for name in "ab":
        write_events(table, tmp_path / "in" / f"{name}.parquet")

    minion.freeze()
    cli.fails("task", "run", "--timeout", "1s", naming=["--timeout"])
    minion.thaw()

    # An interrupted load of a pipe leaves nothing of it behind.
    command = [TAMP, "load", "events", tmp_path / "in", "-", "--json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    wait_until(lambda: len(table.segments()) == 1, "the merge ends")
    with subprocess.Popen(command, env=ENV | cli.env, text=True, **pipes) as load:
        wait_until(lambda: len(table.segments()) == 3, "both files are loaded")
        load.send_signal(signal.SIGINT)
        assert "stopping" in load.stderr.readline() + load.stderr.readline()
        report, _ = load.communicate(f"page,ts\nhome,{days_ago(1)}\n", timeout=60)
    assert load.returncode == 1
    assert [file["state"] for file in json.loads(report)["files"]] == ["LOADED", "LOADED", "NOT_LOADED"]
    assert len(table.segments()) == 3
