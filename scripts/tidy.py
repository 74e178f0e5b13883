"""Runs clang-tidy, in parallel, on the sources in build/lint/compile_commands.json or on the given ones.

A file that passes leaves a marker in the user's cache folder. The marker is named for everything that could change
the verdict: the tool, its config, the compiler flags and the bytes of each file that the compiler reads. The path of
the checkout is left out, so a fresh clone finds the markers of another.

Most of a file's time goes to headers that its neighbours include too, so the files of one target are checked several
at a time. A batch that fails is checked again file by file, as its files may only have clashed over a name.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cache
from pathlib import Path

TIDY = "clang-tidy-19"
SCAN_DEPS = "clang-scan-deps-19"
BUILD = Path("build/lint")
JOBS = len(os.sched_getaffinity(0))
BATCH_SIZE = 16
MARKER_LIFETIME_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Source:
    path: Path
    command: str
    # Empty if the file cannot be preprocessed. clang-tidy then says why.
    reads: list[Path]

    def target(self) -> str:
        """The same for the sources that one target compiles with the same flags."""
        return re.sub(r" -o (\S*?\.dir/)?\S+", r" \1", self.command.replace(str(self.path), ""))


def batches_of(sources: list[Source]) -> list[list[Source]]:
    """The largest come first, so that no core is left with a long one at the end."""
    targets: dict[str, list[Source]] = {}
    for source in sources:
        targets.setdefault(source.target(), []).append(source)
    batches = [files[at : at + BATCH_SIZE] for files in targets.values() for at in range(0, len(files), BATCH_SIZE)]
    return sorted(batches, key=lambda batch: -sum(len(source.reads) for source in batch))


def find_sources(build: Path) -> list[Source]:
    database = build / "compile_commands.json"
    scan = subprocess.run(
        [SCAN_DEPS, f"--compilation-database={database}", "--format=make", "-j", str(JOBS)],
        capture_output=True,
        text=True,
        check=False,
    )
    print(scan.stderr, end="", file=sys.stderr)
    reads: dict[Path, list[Path]] = {}
    for rule in scan.stdout.replace("\\\n", " ").splitlines():
        words = re.findall(r"(?:\\ |\S)+", rule.partition(": ")[2])
        if paths := [Path(re.sub(r"\\([ #])", r"\1", word).replace("$$", "$")) for word in words]:
            reads.setdefault(paths[0], []).extend(paths)
    commands: dict[Path, str] = {}
    for entry in json.loads(database.read_text(encoding="utf-8")):
        path = Path(entry["file"])
        commands[path] = commands.get(path, "") + entry["command"]
    return [Source(path, command, reads.get(path, [])) for path, command in commands.items()]


@cache
def digest_of_version(path: Path, _modified_ns: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def digest(path: Path) -> str:
    return digest_of_version(path, path.stat().st_mtime_ns)


class Checker:
    def __init__(self, root: Path, markers: Path) -> None:
        self.root = root
        self.markers = markers
        # The other lines describe this machine's processor.
        about = subprocess.run([TIDY, "--version"], capture_output=True, text=True, check=True).stdout
        self.version = [line for line in about.splitlines() if "version" in line]

    def marker(self, source: Source) -> Path:
        configs = [folder / ".clang-tidy" for folder in source.path.parents if folder.is_relative_to(self.root)]
        files = [*source.reads, *filter(Path.exists, configs)]
        lines = [*self.version, digest(Path(__file__)), source.command, *(f"{file} {digest(file)}" for file in files)]
        text = "\n".join(sorted({line.replace(f"{self.root}/", "/").replace(str(self.root), "") for line in lines}))
        return self.markers / hashlib.sha256(text.encode()).hexdigest()

    def has_passed(self, source: Source) -> bool:
        marker = self.marker(source)
        if not marker.exists():
            return False
        marker.touch()
        return True

    def check_together(self, batch: list[Source]) -> str | None:
        """What clang-tidy reported, or None if the files passed."""
        markers = [self.marker(source) for source in batch]
        includes = [f"--extra-arg=-include{source.path}" for source in batch[:-1]]
        command = [TIDY, "--quiet", "-p", str(self.root / BUILD), *includes, str(batch[-1].path)]
        run = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if run.returncode != 0:
            return run.stdout + run.stderr
        for source, marker in zip(batch, markers, strict=True):
            if source.reads and marker == self.marker(source):  # Not if it was edited meanwhile.
                marker.touch()
        return None

    def check(self, batch: list[Source]) -> list[str]:
        """What clang-tidy reported, for each file that failed."""
        if len(batch) > 1:
            if (report := self.check_together(batch)) is None:
                return []
            errors = (line for line in report.splitlines() if "error: " in line)
            print(f"Checking {len(batch)} files one by one, after: {next(errors, report)}", flush=True)
        return [report for source in batch if (report := self.check_together([source])) is not None]

    def forget_unused_markers(self) -> None:
        for marker in self.markers.iterdir():
            if time.time() - marker.stat().st_mtime > MARKER_LIFETIME_SECONDS:
                marker.unlink(missing_ok=True)


def source_root(build: Path) -> Path:
    """The checkout as CMake spells it, which may be through a symbolic link."""
    settings = (build / "CMakeCache.txt").read_text(encoding="utf-8")
    return Path(re.findall(r"^CMAKE_HOME_DIRECTORY:INTERNAL=(.*)$", settings, re.MULTILINE)[0])


def main(files: list[str]) -> int:
    root = source_root(BUILD)
    sources = find_sources(root / BUILD)
    if files:
        wanted = {Path(file).resolve() for file in files}
        sources = [source for source in sources if source.path.resolve() in wanted]
        for unknown in wanted - {source.path.resolve() for source in sources}:
            sys.exit(f"{unknown} is not compiled by any target")

    markers = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tamp" / "clang-tidy"
    markers.mkdir(parents=True, exist_ok=True)
    checker = Checker(root, markers)
    pending = [source for source in sources if not checker.has_passed(source)]
    print(f"{len(sources) - len(pending)} of {len(sources)} files are unchanged since they passed", flush=True)

    done = failures = 0
    pool = ThreadPoolExecutor(JOBS)
    try:
        runs = {pool.submit(checker.check, batch): batch for batch in batches_of(pending)}
        for run in as_completed(runs):
            done += len(runs[run])
            folder = os.path.commonpath([source.path for source in runs[run]])
            print(f"[{done}/{len(pending)}] {os.path.relpath(folder, root)}", flush=True)
            for report in run.result():
                print(report, flush=True)
                failures += 1
    finally:
        pool.shutdown(cancel_futures=True)
    checker.forget_unused_markers()
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
