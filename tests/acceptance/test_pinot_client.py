"""Pinot's own Java client, unchanged, against Tamp."""

import json
from functools import partial
from pathlib import Path

from api import MERGE, Api
from programs import output_of
from servers import ROOT, Server
from tables import DAILY_SUMS, Table, daily_rollup, make_config, make_schema

TOKEN = "admin-0123456789"


def test_the_minion_client_schedules_executes_and_polls(tmp_path):
    jars = Path(output_of("bash", "-c", "source scripts/pinot_jars.sh; pinot_jars", cwd=ROOT).strip())
    assert jars.is_dir(), "Pinot's client is not installed: run scripts/setup"
    flags = ["--data-dir", tmp_path / "data", "--admin-token", TOKEN]
    server = Server(tmp_path / "log", "standalone", *flags, connect=partial(Api, token=TOKEN))
    try:
        listing = Table(server, make_schema("listing"), make_config("listing", daily_rollup()))
        plain = Table(server, make_schema("plain"), make_config("plain"))
        for table in (listing, plain):
            table.load_days([3], files_per_day=2)

        java = ["-XX:TieredStopAtLevel=1", "-cp", jars / "*", Path(__file__).with_name("PinotScript.java")]
        seen = json.loads(output_of("java", *java, server.url, TOKEN, listing.name, plain.name))

        adhoc = f"Task_{MERGE}_fromJava"
        assert seen["scheduledEnd"] == seen["executedEnd"] == '"COMPLETED"'
        assert seen["states"] == {seen["scheduled"][MERGE]: "COMPLETED", adhoc: "COMPLETED"}
        assert seen["scheduledAgain"] == {MERGE: "", "generationErrors": "", "schedulingErrors": ""}
        assert (seen["executed"], seen["executedAgain"]) == ({plain.name: adhoc}, {})
        assert "409" in seen["refusal"]
        listing.assert_holds(DAILY_SUMS)
        plain.assert_holds(DAILY_SUMS)
    finally:
        assert server.stop() == 0
