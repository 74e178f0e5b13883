"""`tamp table apply`."""

import codecs
import json

import pytest

from servers import Cli, free_port
from tables import column, daily_rollup, make_config, make_schema


@pytest.fixture
def cli(standalone):
    return Cli(standalone.url)


@pytest.fixture
def folder(tmp_path):
    """Its files sort with the config before the schema."""
    folder = tmp_path / "tables"
    folder.mkdir()
    (folder / "a.json").write_text(json.dumps(make_config("clicks")))
    (folder / "b.JSON").write_bytes(codecs.BOM_UTF8 + json.dumps(make_schema("clicks"), indent=2).encode())
    (folder / "notes.txt").write_text("not a table")
    return folder


def test_it_creates_and_then_updates(cli, standalone, folder):
    assert cli.json("table", "apply", folder) == {"schemas": ["clicks"], "created": ["clicks_OFFLINE"], "applied": []}
    assert cli.text("table", "apply", folder) == "Applied schema clicks.\nApplied table clicks_OFFLINE.\n"

    schema = make_schema("clicks")
    schema["metricFieldSpecs"].append(column("slowest", "LONG"))
    (folder / "b.JSON").write_text(json.dumps(schema))
    (folder / "a.json").write_text(
        json.dumps(make_config("clicks", daily_rollup() | {"slowest.aggregationType": "max"}))
    )
    cli.text("table", "apply", folder)
    assert "slowest.aggregationType" in json.dumps(standalone.api.get("/tables/clicks"))


def test_a_config_goes_back_in_as_rest_gave_it(cli, standalone, folder):
    cli.text("table", "apply", folder)
    saved = standalone.api.get("/tables/clicks")
    saved["OFFLINE"]["task"] = make_config("clicks", daily_rollup())["task"]
    (folder / "a.json").write_text(json.dumps(saved))
    cli.text("table", "apply", folder)
    assert standalone.api.get("/tables/clicks") == saved
    (folder / "a.json").write_text(json.dumps(saved | {"REALTIME": saved["OFFLINE"]}))
    cli.fails("table", "apply", folder, naming=["a.json", "more than one"])


@pytest.mark.parametrize(
    ("text", "causes"),
    [("{", ["c.json"]), ("{}", ["c.json"]), (json.dumps(make_config("clicks", daily_rollup())), ["a.json", "c.json"])],
)
def test_a_bad_file_is_named_before_anything_is_applied(cli, standalone, folder, text, causes):
    (folder / "c.json").write_text(text)
    cli.fails("table", "apply", folder, naming=causes)
    assert standalone.api.get("/schemas") == []


def test_it_gives_up_on_a_cluster_that_never_comes(folder):
    address = f"127.0.0.1:{free_port()}"
    Cli(f"http://{address}").fails("table", "apply", folder, "--timeout", "1s", naming=["trying again", address])
