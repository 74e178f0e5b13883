"""Two independent Delta Lake readers behind one interface, and `tamp export` in the same form.

    for reader in READERS:
        assert reader.rows(published(table)["location"]) == exported_rows(table)

Rows are dictionaries, in an order of their own, so that two results compare with `==`.
"""

import atexit
import json
import math
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq

from api import wait_until
from servers import ENV, ROOT, run_tamp

DUCKDB_PYTHON = ROOT / ".venv" / "duckdb-delta" / "bin" / "python"


class ReadError(Exception):
    """A reader could not read the table."""


@dataclass(frozen=True)
class S3Access:
    """`endpoint` is a URL. Buckets are addressed by path."""

    endpoint: str
    access_key: str
    secret_key: str
    region: str = "us-east-1"


def sql_text(text):
    return "'" + str(text).replace("'", "''") + "'"


def sql_name(name):
    return '"' + name.replace('"', '""') + '"'


def plain_type(arrow_type):
    """Python's times end at the year 9999, so timestamps become microseconds."""
    if pa.types.is_list(arrow_type) or pa.types.is_large_list(arrow_type):
        return pa.list_(plain_type(arrow_type.value_type))
    if pa.types.is_timestamp(arrow_type):
        assert arrow_type.unit == "us"
        assert arrow_type.tz is not None
        return pa.int64()
    return arrow_type


def plain_value(value):
    """NaN and -0.0 become text, since `==` would get both wrong."""
    if isinstance(value, list):
        return [plain_value(each) for each in value]
    if isinstance(value, float) and (math.isnan(value) or repr(value) == "-0.0"):
        return repr(value)
    return value


def comparable(data):
    """The rows of an Arrow table."""
    columns = [column.cast(plain_type(column.type)).to_pylist() for column in data.columns]
    rows = (dict(zip(data.column_names, map(plain_value, row), strict=True)) for row in zip(*columns, strict=True))
    return sorted(rows, key=lambda row: repr(sorted(row.items())))


class Reader:
    """Both methods raise ReadError, and may be called from any thread."""

    def query(self, location, sql, version=None, s3=None):
        """The result of `sql`, which calls the table `t`, as an Arrow table."""
        raise NotImplementedError

    def rows(self, location, version=None, where=None, limit=None, s3=None):
        sql = "SELECT * FROM t" + (f" WHERE {where}" if where else "") + ("" if limit is None else f" LIMIT {limit}")
        return comparable(self.query(location, sql, version, s3))

    def __repr__(self):
        return type(self).__name__


class Deltalake(Reader):
    def open(self, location, version=None, s3=None):
        assert s3 or not str(location).startswith("s3:"), "without `s3` it would look for AWS itself"
        options = s3 and {
            "AWS_ENDPOINT_URL": s3.endpoint,
            "AWS_ACCESS_KEY_ID": s3.access_key,
            "AWS_SECRET_ACCESS_KEY": s3.secret_key,
            "AWS_REGION": s3.region,
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        return deltalake.DeltaTable(str(location), version=version, storage_options=options)

    def query(self, location, sql, version=None, s3=None):
        try:
            return pa.table(deltalake.QueryBuilder().register("t", self.open(location, version, s3)).execute(sql))
        except AssertionError:
            raise
        except Exception as error:  # Its errors have no other base in common.
            raise ReadError(f"deltalake: {error}") from error


class DuckDb(Reader):
    """Its extension is built for an older DuckDB than the tests' own, so it runs in a child, started at first use."""

    def __init__(self):
        self.lock = threading.RLock()
        self.child = None

    def start(self):
        assert DUCKDB_PYTHON.exists(), f"{DUCKDB_PYTHON} is missing: run scripts/setup readers"
        self.folder = tempfile.TemporaryDirectory(prefix="tamp-duckdb-")
        command = [DUCKDB_PYTHON, Path(__file__).with_name("duckdb_child.py"), self.folder.name]
        self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENV)
        atexit.register(self.stop)

    def stop(self):
        if self.child:
            self.child.kill()
            self.child.communicate()
            self.child = None
            self.folder.cleanup()

    def execute(self, *statements):
        """Returns the rows of the last, as JSON holds them."""
        with self.lock:
            if not self.child:
                self.start()
            print(json.dumps(statements), file=self.child.stdin, flush=True)
            line = self.child.stdout.readline()
            if not line:
                self.stop()
                raise ReadError(f"DuckDB crashed in {statements[-1]}")
        reply = json.loads(line)
        if "error" in reply:
            raise ReadError(f"DuckDB: {reply['error']}")
        return reply["rows"]

    def query(self, location, sql, version=None, s3=None):
        assert s3 or not str(location).startswith("s3:"), "without `s3` it would look for AWS itself"
        scan = f"delta_scan({sql_text(location)}{'' if version is None else f', version={version}'})"
        with tempfile.TemporaryDirectory() as folder:
            output = f"{folder}/rows.parquet"
            copy = f"COPY (WITH t AS (FROM {scan}) {sql}) TO {sql_text(output)}"
            self.execute(*([self.secret(s3)] if s3 else []), copy)
            return pq.ParquetFile(output).read()

    @staticmethod
    def secret(s3):
        url = urlsplit(s3.endpoint)
        return f"""CREATE OR REPLACE SECRET store (TYPE s3, KEY_ID {sql_text(s3.access_key)},
            SECRET {sql_text(s3.secret_key)}, REGION {sql_text(s3.region)}, ENDPOINT {sql_text(url.netloc)},
            URL_STYLE 'path', USE_SSL {url.scheme == "https"})"""


DELTALAKE = Deltalake()
DUCKDB = DuckDb()
READERS = (DELTALAKE, DUCKDB)


def published(table):
    """Waits until readers can see all that is committed, and returns that snapshot."""

    def caught_up():
        snapshot = table.snapshot()
        return snapshot if snapshot["publishedVersion"] == snapshot["version"] else None

    return wait_until(caught_up, f"{table.name} is published")


def exported_rows(table, version=None, env=None):
    """`env` adds to the command's environment, as for the settings of an S3 store."""
    with tempfile.TemporaryDirectory() as folder:
        output = f"{folder}/rows.parquet"
        flags = [] if version is None else ["--version", version]
        result = run_tamp("export", table.name, "--controller", table.api.url, "--output", output, *flags, env=env)
        assert result.returncode == 0, result.stderr
        return comparable(pq.ParquetFile(output).read())


def assert_readers_agree(table, version=None, s3=None, env=None):
    """Both readers return exactly the export's rows, of the latest version unless one is given. Returns those rows."""
    location = published(table)["location"]
    rows = exported_rows(table, version, env)
    for reader in READERS:
        assert reader.rows(location, version, s3=s3) == rows, f"{reader} differs from the export at version {version}"
    return rows
