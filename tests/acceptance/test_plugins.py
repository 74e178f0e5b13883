"""Task types from shared libraries, which are built against the unpacked tarball and run by its program."""

import json
import re
import shutil

import pytest

from api import MERGE
from plugin_builds import build_example, build_plugin, without_checkout
from programs import output_of, run
from servers import ROOT, Cli, Server
from tables import TODAY, Table, days_ago, events, level, make_config, make_schema

BLANK = "BlankColumnsTask"
UNRULY = "UnrulyTask"
BLANKED = "SELECT * REPLACE (NULL::VARCHAR AS country) FROM inputs"


@pytest.fixture(scope="module")
def tamp(unpacked_tarball):
    return unpacked_tarball / "bin" / "tamp"


@pytest.fixture(scope="module")
def example(unpacked_tarball, tmp_path_factory):
    """The folder of the example's library."""
    return build_example(unpacked_tarball, tmp_path_factory.mktemp("example"))


@pytest.fixture(scope="module")
def unruly(unpacked_tarball, tmp_path_factory):
    """Likewise for unruly_plugin.cc. It is stripped, as a packaged library would be."""
    source = tmp_path_factory.mktemp("unruly")
    shutil.copy(ROOT / "tests/acceptance/unruly_plugin.cc", source)
    lines = ["cmake_minimum_required(VERSION 3.25)", "project(Unruly CXX)", "find_package(Tamp REQUIRED)"]
    (source / "CMakeLists.txt").write_text("\n".join([*lines, "tamp_add_plugin(unruly unruly_plugin.cc)"]))
    options = [f"-DCMAKE_PREFIX_PATH={unpacked_tarball}", "-DCMAKE_MODULE_LINKER_FLAGS=-s"]
    return build_plugin(source, without_checkout("cmake"), *options)


@pytest.fixture(scope="module")
def interface_version(unpacked_tarball):
    header = (unpacked_tarball / "include/tamp/common/plugin/library.h").read_text()
    return int(re.search(r"kPluginInterfaceVersion = (\d+);", header)[1])


@pytest.fixture
def plugin_cluster(own_cluster, tamp, example):
    """As `own_cluster`, with a controller. Servers have the example until `env` is cleared."""
    own_cluster.options["program"] = tamp
    own_cluster.env["TAMP_PLUGIN_DIR"] = str(example)
    own_cluster.start_controller()
    return own_cluster


@pytest.fixture
def refusal(tamp, tmp_path):
    """Says why a server does not start with a folder of plugins."""

    def start(folder, **env):
        flags = ["--data-dir", tmp_path / "data", "--port", 0, "--plugin-dir", folder]
        result = run(tamp, "standalone", *flags, env=env, timeout=30)
        assert (result.returncode, result.stdout) == (1, ""), result.stderr
        return result.stderr

    return start


def table_with(host, name, tasks):
    return Table(host, make_schema(name), make_config(name, task={"taskTypeConfigsMap": tasks}))


def schedule(table, task_type=BLANK):
    return table.api.post("/tasks/schedule", taskType=task_type, tableName=table.name)[task_type]


def skip_reasons(table):
    plan = table.api.get(f"/tables/{table.name}/plan", taskType=BLANK)
    assert plan["subtasks"] == []
    return sorted(skip["reason"] for skip in plan["skipped"])


def compile_library(path, code):
    output_of("g++", "-shared", "-fPIC", "-x", "c++", "-", "-o", path, input=code)


def test_the_example_blanks_old_rows_on_a_cluster_and_then_rests(plugin_cluster, example):
    tasks = {BLANK: {"columns": "country", "olderThan": "2d"}, MERGE: level(bufferTimePeriod="1d")}
    table = table_with(plugin_cluster, "visits", tasks)
    for _ in range(2):
        plugin_cluster.start_minion("--slots", 1)
    for server in plugin_cluster.controllers + plugin_cluster.minions:
        assert f"loaded {BLANK} from {example}/blank_columns.so" in server.log()
    table.load_days([5, 4], files_per_day=2)
    table.load(events(days_ago(0)))
    assert table.merge()

    assert table.api.wait_for_task(schedule(table)) == "COMPLETED"
    table.assert_holds(f"SELECT * REPLACE (CASE WHEN ts >= {TODAY} THEN country END AS country) FROM inputs")
    assert skip_reasons(table) == ["ALREADY_BLANK", "ALREADY_BLANK", "TOO_RECENT"]
    assert not schedule(table)
    assert not table.merge()

    table.config["task"]["taskTypeConfigsMap"][BLANK] = {"columns": "revenue, country"}
    table.save_config().json()
    assert table.api.wait_for_task(schedule(table)) == "COMPLETED"
    table.assert_holds("SELECT * REPLACE (NULL::VARCHAR AS country, NULL::DOUBLE AS revenue) FROM inputs")
    assert skip_reasons(table) == ["ALREADY_BLANK"] * 3

    for block, cause in [
        ({}, "columns: name at least one"),
        ({"columns": "email"}, "'email' is not in the schema"),
        ({"columns": "ts"}, "'ts' is a time"),
        ({"columns": "page", "olderThan": "soon"}, "olderThan"),
        ({"columns": "page", "olderthan": "1d"}, "spelled olderThan"),
    ]:
        table.config["task"]["taskTypeConfigsMap"][BLANK] = block
        table.save_config().assert_error(400, BLANK, cause)


def test_work_is_parked_until_a_minion_has_the_plugin(plugin_cluster, example):
    api, cli = plugin_cluster.api, Cli(plugin_cluster.url)
    api.post("/cluster/configs", {f"{BLANK}.maxAttemptsPerTask": "1"})
    plugin_cluster.env.clear()
    lacking = plugin_cluster.start_minion()
    table = table_with(plugin_cluster, "visits", {BLANK: {"columns": "country"}})
    table.load(events(days_ago(1)))

    task = schedule(table)
    assert api.wait_for_task(task) == "FAILED"
    assert f"this minion has no plugin for {BLANK}" in cli.text("task", "parked")
    assert skip_reasons(table) == ["PARKED"]
    table.assert_holds()

    assert lacking.stop() == 0
    plugin_cluster.start_minion("--plugin-dir", example)
    cli.text("task", "retry", task)
    assert api.wait_for_task(task) == "COMPLETED"
    table.assert_holds(BLANKED)


def test_a_controller_without_the_plugin_keeps_its_tables_and_their_queued_work(plugin_cluster, example):
    plugin_cluster.start_minion()
    table = table_with(plugin_cluster, "visits", {BLANK: {"columns": "country", "minionInstanceTag": "later"}})
    table.load(events(days_ago(2)))
    queued = schedule(table)

    assert plugin_cluster.controller.stop() == 0
    plugin_cluster.env.clear()
    plugin_cluster.start_controller()
    table.assert_holds()
    table.api.request("POST", "/tasks/schedule", taskType=BLANK).assert_error(404, BLANK, "does not exist")
    table.save_config().assert_error(400, BLANK, "not supported")
    plugin_cluster.start_minion("--tags", "later", "--plugin-dir", example)
    assert table.api.wait_for_task(queued) == "COMPLETED"
    table.assert_holds(BLANKED)
    table.load(events(days_ago(1)))

    assert plugin_cluster.controller.stop() == 0
    plugin_cluster.env["TAMP_PLUGIN_DIR"] = str(example)
    plugin_cluster.start_controller()
    assert table.api.wait_for_task(schedule(table)) == "COMPLETED"
    table.assert_holds(BLANKED)


def test_exceptions_from_a_plugin_stop_no_server(tamp, unruly, tmp_path):
    (tmp_path / "tamp.conf").write_text(f"plugin-dir = {unruly}\ndata-dir = {tmp_path / 'data'}\n")
    server = Server(tmp_path / "log", "standalone", "--config", tmp_path / "tamp.conf", program=tamp)
    api = server.api
    api.post("/cluster/configs", {f"{UNRULY}.maxAttemptsPerTask": "1"})
    bystander = table_with(server, "bystander", {MERGE: level()})
    only_logged = ["Inspect", "Due", "Sources", "Sinks", "ArrearsOf"]
    table = table_with(server, "victim", {UNRULY: {"throwIn": " ".join(only_logged)}})

    task = schedule(table, UNRULY)
    assert api.wait_for_task(task) == "FAILED"
    assert "Execute threw something that is no std::exception" in str(api.subtasks(task))

    api.metrics()
    lines = [f"{UNRULY} on {table.name}: {method} threw an exception" for method in only_logged]
    lines.append(f"{UNRULY} on {bystander.name}: AppliesTo threw an exception: AppliesTo is unruly")
    server.wait_until(lambda: all(line in server.log() for line in lines), "each exception is logged")

    block = table.config["task"]["taskTypeConfigsMap"][UNRULY]
    block["throwIn"] = "Validate"
    table.save_config().assert_error(500, UNRULY, "Validate is unruly")
    block["throwIn"] = "Generate"
    table.save_config().json()
    api.request("POST", "/tasks/schedule", taskType=UNRULY).assert_error(500, table.name, "Generate is unruly")
    block["refuse"] = "true"
    table.save_config().assert_error(400, "refused on inspection")

    bystander.load_days([3])
    assert bystander.merge()
    bystander.assert_holds()
    assert server.stop() == 0


def test_a_plugin_whose_state_could_not_be_made_is_not_executed(tamp, unruly, tmp_path):
    flags = ["--data-dir", tmp_path / "data", "--plugin-dir", unruly]
    server = Server(tmp_path / "log", "standalone", *flags, env={"UNRULY_FAULT": "state"}, program=tamp)
    server.api.post("/cluster/configs", {f"{UNRULY}.maxAttemptsPerTask": "1"})
    task = schedule(table_with(server, "victim", {UNRULY: {}}), UNRULY)
    assert server.api.wait_for_task(task) == "FAILED"
    assert "MakeLocalState threw an exception: no room" in str(server.api.subtasks(task))
    assert server.stop() == 0


def test_visible_so_files_are_loaded_in_order_of_name(tamp, example, unruly, tmp_path):
    for name in (".hidden.so", "old.so.bak", "README"):
        (tmp_path / name).write_text("no library")
    (tmp_path / "b.so").symlink_to(example / "blank_columns.so")
    (tmp_path / "a.so").symlink_to(unruly / "unruly.so")
    flags = ["--data-dir", tmp_path / "data", "--plugin-dir", tmp_path]
    server = Server(tmp_path / "log", "standalone", *flags, program=tamp)
    assert re.findall(r"loaded (\w+) from", server.log()) == [UNRULY, BLANK]
    assert server.stop() == 0


@pytest.mark.parametrize("step", [-1, 1])
def test_another_interface_version_is_refused_before_any_of_its_code_runs(refusal, interface_version, tmp_path, step):
    library, other = tmp_path / "other.so", interface_version + step
    code = f"""#include <cstdlib>
        extern "C" const unsigned tamp_plugin_interface_version = {other};
        extern "C" void tamp_register_plugins() {{ std::abort(); }}
        static const int at_load = (std::abort(), 0);"""
    for more in ("", "extern int since_removed; int* pointer = &since_removed;"):
        compile_library(library, code + more)
        causes = (
            rf"{library}: .* built for plugin interface version {other}, .* has version {interface_version}: rebuild"
        )
        assert re.search(causes, refusal(tmp_path))


def test_what_is_no_plugin_library_is_refused(refusal, unruly, interface_version, tmp_path):
    assert f"{tmp_path}/absent: No such file or directory" in refusal(tmp_path / "absent")
    library = tmp_path / "some.so"
    for text in ("", "a text of some length\n" * 9):
        library.write_text(text)
        assert f"{library}: it is not a 64-bit Linux shared library" in refusal(tmp_path)
    assert f"{library}: Not a directory" in refusal(library)
    library.write_bytes((unruly / "unruly.so").read_bytes()[:20_000])
    assert f"{library}: the library is damaged or cut short" in refusal(tmp_path)

    versioned = f'extern "C" const unsigned tamp_plugin_interface_version = {interface_version};'
    for code in ("int unrelated;", versioned):
        compile_library(library, code)
        assert f"{library}: it has no entry point" in refusal(tmp_path)
    compile_library(library, versioned + 'extern "C" { void absent(); void tamp_register_plugins() { absent(); } }')
    assert re.search(f"{library}: it cannot be loaded: .*undefined symbol: absent", refusal(tmp_path))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("throw", "its registration threw an exception: no licence"),
        ("initializer", "a static initializer threw an exception: too early"),
        ("type", "its registration threw an exception: no name"),
        ("null", "it registers a null plugin"),
        ("none", "it registers no task type"),
    ],
)
def test_a_registration_that_goes_wrong_is_refused(refusal, unruly, fault, cause):
    assert f"{unruly}/unruly.so: {cause}" in refusal(unruly, UNRULY_FAULT=fault)


@pytest.mark.parametrize("name", ["", "My_Task", "My.Task", "My/Task", "My Task", "Tâche", "schedule", "T" * 65])
def test_an_unsafe_type_name_is_refused(refusal, unruly, name):
    assert re.search("unruly.so: the task type '.*'.* is not allowed", refusal(unruly, UNRULY_TYPE=name))


def test_a_type_name_that_is_taken_is_refused(refusal, unruly, tmp_path):
    for name in (MERGE, MERGE.upper()):
        assert f"unruly.so: the task type '{name}' is taken" in refusal(unruly, UNRULY_TYPE=name)
    for name in ("second.so", "first.so"):
        shutil.copy(unruly / "unruly.so", tmp_path / name)
    assert f"second.so: the task type '{UNRULY}' is taken" in refusal(tmp_path)


def symbols_declared_in(node):
    """Those that a part of Clang's syntax tree declares and leaves to be defined elsewhere."""
    if node.get("kind") in ("NamespaceDecl", "CXXRecordDecl"):
        return {symbol for child in node.get("inner", []) for symbol in symbols_declared_in(child)}
    has_body = any(child.get("kind") == "CompoundStmt" for child in node.get("inner", []))
    needs_none = {"pure", "isImplicit", "explicitlyDefaulted", "explicitlyDeleted", "init"} & node.keys()
    return {node["mangledName"]} if "mangledName" in node and not has_body and not needs_none else set()


@pytest.mark.skipif(not shutil.which("clang++-19"), reason="clang++-19 is absent: run scripts/setup lint")
def test_the_program_exports_just_what_the_headers_declare(tamp, unpacked_tarball):
    include = unpacked_tarball / "include/tamp"
    source = "".join(f'#include "{header}"\n' for header in sorted(include.glob("common/*/*.h")))
    flags = ["-std=c++20", "-fsyntax-only", "-I", include, "-I", include / "third_party", "-x", "c++", "-"]
    dump = output_of(
        "clang++-19", *flags, "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=tamp", input=source
    )
    trees = json.loads("[" + dump.replace("\n}\n{", "\n},\n{") + "]")
    declared = {symbol for tree in trees if tree["kind"] == "NamespaceDecl" for symbol in symbols_declared_in(tree)}
    exported = re.findall(r" (_ZN[KRO]*4tamp\S+)", output_of("nm", "--dynamic", "--defined-only", tamp))

    def readable(symbols):
        """A constructor or a destructor has several symbols, which read alike."""
        return set(output_of("c++filt", input="\n".join(symbols)).splitlines())

    assert len(declared) > 100
    assert readable(exported) == readable(declared)
