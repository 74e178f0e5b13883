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


def checkout(folder, null="nullptr", checks="modernize-use-nullptr", flags=""):
    (folder / "build/lint").mkdir(parents=True)
    (folder / ".clang-tidy").write_text(f"Checks: '-*,{checks}'\nWarningsAsErrors: '*'\nHeaderFilterRegex: '.*'\n")
    (folder / "a.h").write_text(f"inline int* Nothing() {{ return {null}; }}\n")
    (folder / "a.cc").write_text('#include "a.h"\n')
    (folder / "build/lint/CMakeCache.txt").write_text(f"CMAKE_HOME_DIRECTORY:INTERNAL={folder}\n")
    command = f"/usr/bin/c++ -I{folder} {flags} -o a.o -c {folder}/a.cc"
    entry = {"directory": f"{folder}/build/lint", "file": f"{folder}/a.cc", "command": command}
    (folder / "build/lint/compile_commands.json").write_text(json.dumps([entry]))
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
