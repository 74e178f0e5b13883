"""DuckDB with its delta extension, as a child of the tests. It runs in .venv/duckdb-delta.

Each line of input is a JSON list of statements. Each line of output has the last one's `rows`, or an `error`.
"""

import json
import sys
from importlib.resources import files

import duckdb


def connect(folder):
    """It downloads nothing, and keeps out of the home folder."""
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for setting in ("extension_directory", "secret_directory", "temp_directory"):
        db.execute(f"SET {setting} = ?", [f"{folder}/{setting}"])
    for name in ("httpfs", "delta"):
        extensions = files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        db.load_extension(str(extensions / f"{name}.duckdb_extension"))
    db.execute("SET TimeZone = 'UTC'")
    return db


def main():
    db = connect(sys.argv[1])
    for line in sys.stdin:
        try:
            for statement in json.loads(line):
                db.execute(statement)
            reply = {"rows": db.fetchall()}
        except duckdb.Error as error:
            reply = {"error": str(error)}
        print(json.dumps(reply, default=str), flush=True)


if __name__ == "__main__":
    main()
