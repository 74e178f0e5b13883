"""`tamp load --replace`, the commands that list and revert versions, and what the CLI shows of upsert tables."""

import http.server
import json
import signal
import subprocess
import threading

import pytest

from api import wait_until
from servers import ENV, TAMP, Cli
from tables import column, days_ago, file_bytes, level, to_arrow
from versions import KEYED, LATEST, UPSERT, Versions, keyed_rows, partitioned

OLD, FIRST, SECOND = keyed_rows(range(9), 1), keyed_rows(range(4), 2), keyed_rows(range(2, 6), 3)


@pytest.fixture
def cli(cluster):
    return Cli(cluster.url)


@pytest.fixture
def write(tmp_path):
    def write_files(table, *parts):
        paths = [tmp_path / f"part {number}.parquet" for number in range(len(parts))]
        for path, rows in zip(paths, parts, strict=True):
            path.write_bytes(file_bytes(to_arrow(table.schema, rows)))
        return paths

    return write_files


@pytest.fixture
def relayed(api):
    """Makes a CLI whose requests go through `meddle(path, forward)`, which returns a reply, or None to hang up."""

    class Relay(http.server.BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = server.meddle(self.path, lambda: api.request(self.command, self.path, body, dict(self.headers)))
            if reply:
                self.send_response(reply.status)
                self.send_header("Content-Length", str(len(reply.text.encode())))
                self.send_header("Connection", "close")
                self.end_headers()
                self.wfile.write(reply.text.encode())

        do_GET = do_POST = relay

    def make(meddle):
        server.meddle = meddle
        return Cli(f"127.0.0.1:{server.server_port}")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield make
        server.shutdown()


def test_replace_list_and_revert(new_table, cli, write):
    table = new_table(**UPSERT, tableIndexConfig=partitioned(2))
    versions = Versions(table)
    table.load(OLD)
    result = cli.run("load", "--replace", table.raw_name, *write(table, FIRST, SECOND), "--parallel", 4)
    assert result.returncode == 0, result.stderr
    assert "one at a time" in result.stderr
    assert "with 8 rows from 2 files" in result.stdout
    versions.assert_shows(FIRST + SECOND, LATEST)
    [entry] = cli.json("table", "versions", table.name)
    assert entry["id"] in result.stdout
    assert "COMPLETED" in cli.text("table", "versions", table.name)
    assert cli.json("keys", table.name)["backup"] == 9
    cli.text("table", "revert", table.name, entry["id"])
    versions.assert_shows(OLD)
    cli.fails("table", "revert", table.name, entry["id"], naming=["reverted already"])


def test_a_bad_file_leaves_the_table_as_it_was(new_table, cli, write, tmp_path):
    table = new_table(**UPSERT)
    versions = Versions(table)
    table.load(OLD)
    (tmp_path / "bad.csv").write_text("page,ts\nhome,noon\n")
    files = [*write(table, FIRST), tmp_path / "bad.csv"]
    report = json.loads(cli.fails("load", "--replace", table.name, *files, "--json", naming=["bad.csv"]).stdout)
    assert (report["replaced"], report["rows"]) == (False, 0)
    assert [file["state"] for file in report["files"]] == ["NOT_LOADED"] * 2
    assert versions.states() == {report["entry"]: "REVERTED"}
    table.load(SECOND)
    versions.assert_shows(OLD + SECOND, LATEST)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["interrupted", "killed"])
def test_a_run_that_is_stopped_can_be_run_again(new_table, cli, write, stop):
    table = new_table()
    versions = Versions(table)
    table.load(OLD)
    [file] = write(table, FIRST)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [TAMP, "load", "--replace", table.name, file, "-"]
    with subprocess.Popen(command, env=ENV | cli.env, text=True, **pipes) as load:
        [entry] = wait_until(lambda: [e for e, about in versions.entries().items() if about["uploaded"]], "one is in")
        load.send_signal(stop)
        load.stderr.readline()
        report, _ = load.communicate(timeout=60)
    if stop == signal.SIGINT:
        assert (load.returncode, report) == (1, f"The rows of {table.name} are unchanged.\n")
    else:
        cli.fails("load", "--replace", table.name, file, naming=[f"tamp table revert {table.name} {entry} --force"])
        cli.fails("table", "revert", table.name, entry, naming=["--force"])
        cli.text("table", "revert", table.name, entry, "--force")
    assert versions.states() == {entry: "REVERTED"}
    versions.assert_shows(OLD)
    cli.text("load", "--replace", table.name, file)
    versions.assert_shows(FIRST)


def test_a_merge_between_listing_and_staging_is_followed(new_table, relayed, write):
    table = new_table(level())
    table.load(OLD)
    table.load(SECOND)
    merges = []

    def merge_first(path, forward):
        if "startReplace" in path:
            merges.append(len(table.merge()))
        return forward()

    relayed(merge_first).text("load", "--replace", table.name, *write(table, FIRST))
    assert merges == [1, 0]
    Versions(table).assert_shows(FIRST)


def test_each_step_may_lose_its_first_reply(new_table, relayed, write):
    table = new_table(**UPSERT)
    versions = Versions(table)
    table.load(OLD)
    lost = set()

    def lose_once(path, forward):
        reply = forward()
        if path in lost or not ("Replace" in path or "segmentName" in path):
            return reply
        lost.add(path)
        return None

    cli = relayed(lose_once)
    report = cli.json("load", "--replace", table.name, *write(table, FIRST))
    assert (report["replaced"], report["rows"]) == (True, 4)
    versions.assert_shows(FIRST)
    cli.text("table", "revert", table.name, report["entry"])
    assert len(lost) == 4
    assert versions.states() == {report["entry"]: "REVERTED"}


@pytest.mark.parametrize(
    ("lands", "recovers", "replaced"), [(True, True, True), (False, True, False), (True, False, None)]
)
def test_a_switch_with_no_answer_is_not_misreported(new_table, relayed, write, lands, recovers, replaced):
    table = new_table()
    table.load(OLD)
    cut = threading.Event()

    def cut_at_the_switch(path, forward):
        if "endReplace" not in path:
            return forward() if recovers or not cut.is_set() else None
        cut.set()
        if lands:
            forward()
        return None

    cli = relayed(cut_at_the_switch)
    result = cli.run("load", "--replace", table.name, *write(table, FIRST), "--retries", 0, "--json")
    assert json.loads(result.stdout)["replaced"] is replaced
    assert result.returncode == (0 if replaced else 1)
    assert list(Versions(table).states().values()) == ["COMPLETED" if lands else "REVERTED"]
    Versions(table).assert_shows(FIRST if lands else OLD)


def test_listings_tell_live_rows_from_stored_ones(new_table, cli, write):
    table = new_table(**UPSERT)
    cli.text("load", table.name, *write(table, OLD, FIRST))
    assert "9 live, of 13 stored" in cli.text("table", "show", table.name)
    lines = [line.split() for line in cli.text("table", "segments", table.name).splitlines()]
    assert lines[0][1:5] == ["LIVE", "ROWS", "STORED", "ROWS"]
    assert sorted(line[1:3] for line in lines[1:]) == [["4", "4"], ["5", "9"]]


def test_an_export_invents_no_comparison_value(new_table):
    table = new_table(schema=KEYED, upsertConfig={"mode": "FULL"})
    table.load(OLD)
    table.schema["metricFieldSpecs"] += [column(name, "LONG", defaultNullValue=7) for name in ("serial", "score")]
    table.api.put(f"/schemas/{table.raw_name}", table.schema)
    table.config["upsertConfig"]["comparisonColumns"] = ["serial"]
    table.save_config(force="true").json()
    Versions(table).assert_shows(OLD, "SELECT * REPLACE (7 AS score) FROM inputs")


def test_keys_are_shown_and_recounted(new_table, cli):
    table = new_table(schema=KEYED, tableIndexConfig=partitioned(2))
    assert cli.json("keys", table.name, "--recount")["keyCount"] == 0
    table.load(OLD + keyed_rows(range(5, 12), 2, days_ago(1)))
    version = table.snapshot()["version"]
    counts = cli.json("keys", table.name, "--recount")
    assert (counts["keyCount"], sum(counts["partitions"].values()), counts["audit"]["drift"]) == (12, 12, 0)
    assert counts["audit"]["version"] >= version
    lines = [line.split() for line in cli.text("keys", table.name).splitlines()]
    assert ["Keys", "12"] in lines
    assert ["1", str(counts["partitions"]["1"])] in lines

    keyless = new_table()
    assert "not tracked" in cli.text("keys", keyless.name)
    cli.fails("keys", keyless.name, "--recount", naming=["primaryKeyColumns"])


def test_files_with_no_row_empty_a_table_only_if_that_is_allowed(new_table, cli, tmp_path):
    table = new_table()
    table.load(OLD)
    (tmp_path / "header.csv").write_text("page,ts\n")
    cli.fails("load", "--replace", table.name, tmp_path / "header.csv", naming=["--allow-empty"])
    Versions(table).assert_shows(OLD)
    cli.text("load", "--replace", "--allow-empty", table.name, tmp_path / "header.csv")
    assert table.files() == []
