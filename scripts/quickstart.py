"""The demonstration that scripts/quickstart runs once `tamp` is built."""

import argparse
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder

ROOT = Path(__file__).resolve().parents[1]
TAMP = os.environ.get("TAMP_BINARY", str(ROOT / "build" / "tamp"))
EXAMPLE = ROOT / "examples" / "events"
DEFAULT_PORT = 9000

DAY_MS = 86_400_000
DAYS = 7
FILES_PER_DAY = 48
ROWS_PER_FILE = 2000
TOTALS = "sum(views) AS views, sum(revenue_cents) AS revenue_cents, max(slowest_ms) AS slowest_ms"


def step(text: str) -> None:
    print(f"==> {text}", flush=True)


def choose_port(wanted: int | None) -> int:
    port = DEFAULT_PORT if wanted is None else wanted
    try:
        with socket.create_server(("127.0.0.1", port)):
            return port
    except OSError as error:
        if wanted is not None:
            sys.exit(f"Cannot serve on port {port}: {os.strerror(error.errno or 0)}. Choose another with --port.")
        print(f"Port {port} is taken, so Tamp will pick a free one.")
        return 0


def get(url: str) -> bytes:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(url, timeout=30) as reply:
        return bytes(reply.read())


def is_healthy(url: str) -> bool:
    try:
        return get(f"{url}/health") == b"OK"
    except OSError:
        return False


@contextmanager
def standalone(folder: Path, port: int) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A healthy server and its URL. The server ends with this script, however that ends."""
    log_path = folder / "tamp.log"
    command = [TAMP, "standalone", "--data-dir", str(folder / "data"), "--host", "127.0.0.1", "--port", str(port)]
    with log_path.open("w") as log:
        server = subprocess.Popen(
            ["setpriv", "--pdeathsig", "TERM", *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )
    try:
        assert server.stdout
        url = server.stdout.readline().removeprefix("Listening on ").strip()
        deadline = time.monotonic() + 60
        while not (url and is_healthy(url)):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"Tamp did not start:\n{log_path.read_text(errors='replace')}")
            time.sleep(0.05)
        yield server, url
    finally:
        server.terminate()
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def generate_events(folder: Path) -> None:
    """Writes a file for each half hour of a week that ended long enough ago to be past the merge's buffer."""
    start = (int(time.time() * 1000) // DAY_MS - DAYS - 1) * DAY_MS
    files = DAYS * FILES_PER_DAY
    rows = files * ROWS_PER_FILE
    events = pa.table(
        duckdb.sql(f"""
            SELECT ['US', 'IN', 'BR', 'DE', 'JP', 'NG'][1 + (hash(i, 1) % 6)::INT] AS country,
                   ['phone', 'laptop', 'tablet'][1 + (hash(i, 2) % 3)::INT] AS device,
                   ['/', '/search', '/product', '/cart', '/checkout'][1 + (hash(i, 3) % 5)::INT] AS page,
                   1::BIGINT AS views,
                   (CASE page WHEN '/checkout' THEN 499 + hash(i, 4) % 9500 ELSE 0 END)::BIGINT AS revenue_cents,
                   (20 + hash(i, 5) % 2000)::INT AS slowest_ms,
                   {start} + i * {DAYS * DAY_MS} // {rows} AS ts
            FROM range({rows}) AS numbers(i)""")
    )
    folder.mkdir()
    for number in range(files):
        pq.write_table(events.slice(number * ROWS_PER_FILE, ROWS_PER_FILE), folder / f"events-{number:03}.parquet")


def tamp(url: str, *args: str) -> None:
    """Shows a client command and runs it."""
    command = [*args, "--controller", url]
    print(f"$ {shlex.join([os.path.relpath(TAMP), *command])}", flush=True)
    if subprocess.run([TAMP, *command], check=False).returncode != 0:
        sys.exit("That command failed.")


def snapshot(url: str) -> dict[str, Any]:
    return dict(json.loads(get(f"{url}/tables/events_OFFLINE/snapshot")))


def print_sizes(before: list[dict[str, Any]], after: list[dict[str, Any]]) -> None:
    print(f"\n{'':8}{'files':>8}{'rows':>12}{'bytes':>14}")
    for label, listed in (("before", before), ("after", after)):
        rows, size = (sum(segment[key] for segment in listed) for key in ("rows", "bytes"))
        print(f"{label:8}{len(listed):>8,}{rows:>12,}{size:>14,}")
    print()


def published_location(url: str) -> str:
    """The Delta table's root, once readers can see every commit."""
    deadline = time.monotonic() + 60
    while (state := snapshot(url))["publishedVersion"] < state["version"]:
        if time.monotonic() > deadline:
            sys.exit("Tamp did not publish the table's Delta log.")
        time.sleep(0.05)
    return str(state["location"])


def check_totals(inputs: Path, location: str) -> None:
    def describe(totals: Any) -> str:
        [row] = pa.table(totals).to_pylist()
        return "{views:,} views, {revenue_cents:,} cents of revenue, slowest {slowest_ms:,} ms".format(**row)

    loaded = describe(duckdb.read_parquet([str(file) for file in inputs.iterdir()]).aggregate(TOTALS))
    stored = describe(QueryBuilder().register("events", DeltaTable(location)).execute(f"SELECT {TOTALS} FROM events"))
    print(f"loaded files, by DuckDB:  {loaded}\nthe table, by deltalake:  {stored}")
    if loaded != stored:
        sys.exit("The totals differ.")
    print("The totals match.")


def print_readers(location: str) -> None:
    table = f"d.DeltaTable({json.dumps(location, ensure_ascii=False)})"
    query = f'd.QueryBuilder().register("events", {table}).execute("SELECT {TOTALS} FROM events")'
    program = f"import deltalake as d; print({query}.read_all())"
    escaped = location.replace("'", "''")
    print("\nIt is a Delta Lake table. To read it with Python, paste this into a shell:\n")
    print(shlex.join([sys.executable, "-c", program]))
    print("\nOr paste this into DuckDB, which downloads its delta extension the first time:\n")
    print(f"SELECT {TOTALS} FROM delta_scan('{escaped}');\n")


def demonstrate(folder: Path, url: str) -> None:
    inputs = folder / "events"
    step(f"Generating {DAYS} days of page views as {DAYS * FILES_PER_DAY} small files")
    generate_events(inputs)

    step("Creating the table and loading the files")
    schema, table = (os.path.relpath(EXAMPLE / name) for name in ("schema.json", "table.json"))
    tamp(url, "table", "create", "--schema", schema, "--table", table)
    tamp(url, "load", "events", str(inputs), "--parallel", "8")
    before = snapshot(url)["segments"]

    step("Merging each day into one file, with a row per hour, country, device and page")
    tamp(url, "task", "run", "MergeRollupTask", "--table", "events")
    print_sizes(before, snapshot(url)["segments"])

    step("Checking the totals")
    location = published_location(url)
    check_totals(inputs, location)
    print_readers(location)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int)
    parser.add_argument("--exit", action="store_true")
    args = parser.parse_args()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)

    port = choose_port(args.port)
    folder = Path(tempfile.mkdtemp(prefix="tamp-quickstart-"))
    step(f"Starting tamp standalone, with its data and log in {folder}")
    finished = False
    try:
        with standalone(folder, port) as (server, url):
            demonstrate(folder, url)
            finished = True
            if not args.exit:
                print(f"Try: {os.path.relpath(TAMP)} plan events --controller {url}")
                print(f"Tamp is serving on {url}. Press Ctrl-C to stop it.", flush=True)
                if server.wait() != 0:
                    sys.exit(f"Tamp has failed: see {folder / 'tamp.log'}")
    except KeyboardInterrupt:
        if not finished:
            sys.exit(130)
    print(f"Tamp has stopped. Its files stay in {folder} until you delete them.")


if __name__ == "__main__":
    main()
