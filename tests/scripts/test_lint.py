"""The project's own checks have to be able to fail."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
needs_tidy = pytest.mark.skipif(
    not (shutil.which("clang-tidy-19") and shutil.which("clang-scan-deps-19")),
    reason="clang-tidy-19 is absent: run scripts/setup lint",
)


def run(script, folder, *args):
    env = os.environ | {"XDG_CACHE_HOME": str(folder.parent / "cache")}
    command = [sys.executable, SCRIPTS / script, *args]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("cli/a.cc", "plugins/x/a.h", True),
        ("plugins/x/a.cc", "plugins/x/a.h", True),
        ("minion/a.cc", "arrow/array.h", True),
        ("plugins/x/a.cc", "plugins/y/a.h", False),
        ("controller/a.cc", "plugins/x/a.h", False),
        ("examples/x/a.cc", "cli/a.h", False),
        ("minion/a.cc", "controller/a.h", False),
        ("common/x/a.h", "cli/a.h", False),
        ("common/x/a.h", "../../cli/a.h", False),
    ],
)
def test_includes_point_one_way(tmp_path, source, header, allowed):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f'#include "{header}"\n')
    result = run("check_layers.py", tmp_path, source)
    assert (result.returncode == 0) == allowed
    assert (f"{source}:1" in result.stdout) != allowed


def checkout(folder, null="nullptr", checks="modernize-use-nullptr", flags="", sources=None):
    (folder / "build/lint").mkdir(parents=True)
    (folder / ".clang-tidy").write_text(f"Checks: '-*,{checks}'\nWarningsAsErrors: '*'\nHeaderFilterRegex: '.*'\n")
    (folder / "a.h").write_text(f"#pragma once\ninline int* Nothing() {{ return {null}; }}\n")
    (folder / "build/lint/CMakeCache.txt").write_text(f"CMAKE_HOME_DIRECTORY:INTERNAL={folder}\n")
    entries = []
    for name, text in (sources or {"a.cc": '#include "a.h"\n'}).items():
        (folder / name).write_text(text)
        command = f"/usr/bin/c++ -I{folder} {flags} -o CMakeFiles/a.dir/{name}.o -c {folder}/{name}"
        entries.append({"directory": f"{folder}/build/lint", "file": f"{folder}/{name}", "command": command})
    (folder / "build/lint/compile_commands.json").write_text(json.dumps(entries))
    return folder


@needs_tidy
def test_a_pass_is_reused_by_another_checkout_until_flags_or_config_change(tmp_path):
    assert "0 of 1" in run("tidy.py", checkout(tmp_path / "first")).stdout
    assert "1 of 1" in run("tidy.py", checkout(tmp_path / "second")).stdout
    assert "0 of 1" in run("tidy.py", checkout(tmp_path / "flags", flags="-DX")).stdout
    assert "0 of 1" in run("tidy.py", checkout(tmp_path / "config", checks="performance-*")).stdout


@needs_tidy
def test_a_fault_in_a_header_fails_every_time(tmp_path):
    assert run("tidy.py", checkout(tmp_path / "good")).returncode == 0
    bad = checkout(tmp_path / "bad", null="0")
    for _ in range(2):
        result = run("tidy.py", bad)
        assert result.returncode == 1
        assert "modernize-use-nullptr" in result.stdout


@needs_tidy
@pytest.mark.parametrize("faulty", ["a.cc", "c.cc"])
@pytest.mark.parametrize(
    ("check", "fault"),
    [
        ("modernize-use-nullptr", "int* none = 0;\n"),
        ("readability-duplicate-include", '#include "a.h"\n#include "a.h"\n'),
    ],
)
def test_a_fault_anywhere_in_a_batch_fails_its_file_alone(tmp_path, faulty, check, fault):
    sources = dict.fromkeys(["a.cc", "b.cc", "c.cc"], '#include "a.h"\n') | {faulty: fault}
    folder = checkout(tmp_path / "bad", checks=check, sources=sources)
    result = run("tidy.py", folder)
    assert result.returncode == 1
    assert "Checking 3 files one by one" in result.stdout
    assert f"{faulty}:" in result.stdout
    assert "2 of 3" in run("tidy.py", folder).stdout


@needs_tidy
@pytest.mark.parametrize(("second_name", "one_by_one"), [("other", False), ("count", True)])
def test_files_pass_together_or_where_their_names_clash_one_by_one(tmp_path, second_name, one_by_one):
    sources = {"a.cc": "static int count = 1;\n", "b.cc": f"static int {second_name} = 2;\n"}
    folder = checkout(tmp_path / "good", sources=sources)
    result = run("tidy.py", folder)
    assert result.returncode == 0
    assert ("one by one" in result.stdout) == one_by_one
    assert "2 of 2" in run("tidy.py", folder).stdout
