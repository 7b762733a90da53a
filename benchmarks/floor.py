"""The reference for `benchmarks.serving`: a minimal route that commits one row per request.

It uses the same HTTP server and durability settings, with only the standard library's `sqlite3`.
"""

import sqlite3
import sys
import threading

from flask import Flask, request

from geobaseline.webapp.server import Server


def main(database_path: str) -> None:
    """Serve `/floor` on a free loopback port, writing to a new database at `database_path`."""
    database = sqlite3.connect(database_path, check_same_thread=False, isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    database.execute("CREATE TABLE rows (lat REAL, lon REAL)")
    app, write_lock = Flask(__name__), threading.Lock()

    @app.post("/floor")
    def insert_row() -> dict[str, bool]:
        with write_lock:
            database.execute("INSERT INTO rows VALUES (:lat, :lon)", request.json)
        return {"stored": True}

    server = Server(app, "127.0.0.1", 0)
    print(f"Serving at http://127.0.0.1:{server.effective_port}", flush=True)
    server.run()


if __name__ == "__main__":
    main(sys.argv[1])
