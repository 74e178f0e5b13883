"""An import of many small files, beside DuckDB reading the same folder into one Parquet file."""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from measuring import MIB, answer, check, markdown, measure
from standalone import TABLE, standalone

TASK = "SegmentGenerationAndPushTask"
ROWS_PER_FILE = 20
DUCKDB_JOB = '''
import sys, duckdb
folder, output, threads = sys.argv[1:]
duckdb.execute(f"SET threads = {threads}")
columns = {"page": "VARCHAR", "clicks": "BIGINT", "ts": "BIGINT"}
duckdb.execute(f"""COPY (SELECT page, country, clicks, ts FROM read_csv('{folder}/*/*.csv', columns={columns},
    header=true, auto_detect=false, hive_partitioning=true)) TO '{output}' (COMPRESSION zstd)""")
'''


def write_files(folder: Path, count: int) -> None:
    rng = random.Random(0)
    for number in range(count):
        path = folder / f"country=c{number % 100}" / f"{number:06}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        start = 1_780_000_000_000 + number * 1000
        lines = (f"page{rng.randrange(500)},{rng.randrange(100)},{start + row}\n" for row in range(ROWS_PER_FILE))
        path.write_text("page,clicks,ts\n" + "".join(lines))


def write_table(data: Path, folder: Path) -> None:
    name = TABLE.removesuffix("_REALTIME")
    schema = {
        "schemaName": name,
        "dimensionFieldSpecs": [{"name": column, "dataType": "STRING"} for column in ("page", "country")],
        "metricFieldSpecs": [{"name": "clicks", "dataType": "LONG"}],
        "dateTimeFieldSpecs": [{"name": "ts", "dataType": "LONG", "format": "EPOCH", "granularity": "MILLISECONDS"}],
    }
    block = {"inputDirURI": str(folder), "includeFileNamePattern": "glob:**/*.csv"}
    table = {"tableName": name, "tableType": "REALTIME", "segmentsConfig": {"timeColumnName": "ts"}}
    (data / "schema.json").write_text(json.dumps(schema))
    (data / "table.json").write_text(json.dumps(table | {"task": {"taskTypeConfigsMap": {TASK: block}}}))


def run(options: argparse.Namespace) -> str:
    count = round(100_000 * options.scale)
    options.data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.data) as name:
        data = Path(name).resolve()
        folder, peer_output = data / "incoming", data / "duckdb.parquet"
        write_files(folder, count)
        write_table(data, folder)
        peer, _ = measure([sys.executable, "-c", DUCKDB_JOB, folder, peer_output, str(options.threads)])
        with standalone(data / "server", options, ["--ingest-roots", str(folder)]) as server:
            server.create(data)
            command = ("task", "run", TASK, "--table", TABLE, "--until-done")
            first, _ = server.client(*command)
            started = time.perf_counter()
            check("import: a second run's task", server.call(f"/tasks/schedule?taskType={TASK}", "POST")[TASK], "")
            again = time.perf_counter() - started
            files, peak = server.files(), server.peak_bytes()
            check("import: the rows", answer("concat", files, options), answer("concat", [peer_output], options))
    heading = ["Files", "Commits", "Wall s", "Files/s", "Peak MiB", "A run with nothing new, s", "DuckDB s", "Ratio"]
    figures = [f"{first.wall:.1f}", f"{count / first.wall:,.0f}", f"{peak / MIB:.0f}", f"{again:.2f}"]
    ratio = [f"{peer.wall:.1f}", f"{peer.wall / first.wall:.2f}x"]
    return markdown([heading, [f"{count:,}", str(len(files)), *figures, *ratio]])
