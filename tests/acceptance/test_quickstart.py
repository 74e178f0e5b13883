"""The quickstart, from the point where `tamp` is built."""

import re
import signal
import socket
import subprocess
import sys

import pytest

from api import Api, wait_until
from readers import DUCKDB
from servers import ROOT, TAMP, Process


@pytest.fixture
def quickstart(tmp_path):
    started = []

    def start(*args):
        variables = ["env", f"TMPDIR={tmp_path}", f"TAMP_BINARY={TAMP}"]
        started.append(Process([*variables, sys.executable, ROOT / "scripts/quickstart.py", *args], tmp_path / "out"))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def test_hundreds_of_files_become_a_few_with_the_same_totals(quickstart):
    run = quickstart("--port", 0, "--exit")
    assert run.child.wait(240) == 0, run.log()

    output = run.log().replace(",", "")
    before, after = (re.search(rf"^{row} +(\d+) +(\d+) +(\d+)$", output, re.M).groups() for row in ("before", "after"))
    assert (before[:2], after[0]) == (("336", "672000"), "7")
    assert int(after[1]) < int(before[1]) / 10
    assert int(after[2]) < int(before[2]) / 10
    assert "The totals match." in output
    assert not Api(re.search(r"--controller (\S+)", output)[1]).is_healthy()

    totals = list(re.search(r"loaded files.* (\d+) views (\d+) cents.* (\d+) ms", output).groups())
    python, sql = re.findall(r"paste this into .*:\n\n(.*)\n", run.log())
    shown = subprocess.run(["bash", "-c", python], capture_output=True, text=True, check=True).stdout
    assert re.findall(r" (\d+) ", shown) == totals
    assert DUCKDB.execute(sql) == [[int(total) for total in totals]]


def test_it_serves_until_interrupted(quickstart):
    run = quickstart("--port", 0)
    api = Api(run.wait_until(lambda: re.search(r"serving on (\S+)\. ", run.log()), "it serves", timeout=240)[1])
    assert api.get("/tables") == {"tables": ["events"]}
    assert run.stop(signal.SIGINT) == 0
    assert not api.is_healthy()


def test_the_server_does_not_outlive_a_killed_quickstart(quickstart):
    run = quickstart("--port", 0)
    api = Api(run.wait_until(lambda: re.search(r"--controller (\S+)\n", run.log()), "the server is up")[1])
    run.kill()
    wait_until(lambda: not api.is_healthy(), "the server stops")


def test_a_port_that_is_taken_is_named(quickstart):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        run = quickstart("--port", port)
        assert run.child.wait(60) == 1
    assert f"Cannot serve on port {port}" in run.log()
