"""Fails if a C++ file includes a header from a layer that it may not know.

Usage, from the root of the checkout: check_layers.py FILE...
"""

import re
import sys
from pathlib import Path, PurePosixPath

MAY_INCLUDE = {
    "common": {"common"},
    "plugins": {"common"},
    "examples": {"common"},
    "controller": {"common", "controller"},
    "minion": {"common", "minion"},
    "cli": {"common", "plugins", "controller", "minion", "cli"},
    "tests": {"common", "plugins", "controller", "minion", "cli", "tests"},
}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def problem(source: PurePosixPath, header: PurePosixPath) -> str | None:
    """Why `source` may not include `header`, if it may not."""
    if ".." in header.parts:
        return "include a header by its path from the root"
    layer, target = source.parts[0], header.parts[0]
    if target not in MAY_INCLUDE or target in MAY_INCLUDE[layer]:
        return None
    if layer == target == "plugins":
        return None if source.parts[1] == header.parts[1] else "one plugin may not include another"
    return f"{layer} may not include {target}"


def main(files: list[str]) -> int:
    failed = False
    for file in files:
        for number, line in enumerate(Path(file).read_text(encoding="utf-8").splitlines(), start=1):
            include = INCLUDE.match(line)
            if include and (reason := problem(PurePosixPath(file), PurePosixPath(include[1]))):
                print(f"{file}:{number}: {include[1]}: {reason}")
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
