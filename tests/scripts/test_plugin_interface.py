"""A library that is loaded with the same interface version has to find the same binary layout."""

import hashlib
import re
from pathlib import Path

PINNED = {"version": 1, "arrow": 25, "digest": "51eb2c23c5e256fc"}

ROOT = Path(__file__).resolve().parents[2]
HEADERS = re.findall(r"common/\w+/\w+\.h", (ROOT / "cmake/PluginInterface.cmake").read_text())
COMMENT_OR_TOKEN = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \\\n | ( "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | \d[\w'.]* | \w+ | \S )""",
    re.DOTALL | re.VERBOSE,
)


def read(path):
    return (ROOT / path).read_text()


def tokens(code):
    return [token for token in COMMENT_OR_TOKEN.findall(code) if token]


def test_the_interface_is_the_one_that_its_version_stands_for():
    code = " ".join(token for header in sorted(HEADERS) for token in [header, *tokens(read(header))])
    found = {
        "version": int(re.search(r"kPluginInterfaceVersion = (\d+);", read("common/plugin/library.h"))[1]),
        "arrow": int(re.search(r"pyarrow==(\d+)", read("scripts/requirements/build.txt"))[1]),
        "digest": hashlib.sha256(code.encode()).hexdigest()[:16],
    }
    assert found == PINNED, f"""The installed headers' code, or Arrow's version, has changed.
        1. Plugins' sources have to keep compiling: add to the interface, and neither remove nor rename.
        2. If version {PINNED["version"]} has been released, raise kPluginInterfaceVersion in common/plugin/library.h,
           so that libraries built for it are refused and do not crash.
        3. Then set the line at the top of {Path(__file__).name} to what this test finds, which is now:
           PINNED = {str(found).replace("'", '"')}"""


def test_only_comments_and_white_space_are_left_out_of_the_digest():
    assert tokens("int a = 1'000;  // It's so.\n/* b */ char c = '\"';") == tokens("int a=1'000; char c\\\n='\"';")
    assert tokens('f("s3://a", 1)') != tokens('f("s3://a", 2)')
    assert tokens('"a b"') != tokens('"ab"')


def test_the_installed_headers_include_no_other_of_tamp():
    assert {name for header in HEADERS for name in re.findall(r'#include "(.*)"', read(header))} <= set(HEADERS)


def test_the_guard_passes_on_every_method_of_a_plugin():
    """One that it missed would answer with the default, and the library's own would never be called."""
    methods = re.findall(r"^ *virtual [^(~]* (\w+)\(", read("common/plugin/plugin.h"), re.MULTILINE)
    assert set(methods) == set(re.findall(r"plugin_->(\w+)\(", read("cli/guarded_plugin.cc")))
