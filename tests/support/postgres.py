"""A PostgreSQL server for the tests, on a loopback port, in a temporary directory."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


def find_free_port():
    """Return a loopback TCP port that is currently unused."""
    with socket.socket() as probe_socket:
        probe_socket.bind(("127.0.0.1", 0))
        return probe_socket.getsockname()[1]


class PostgresServer:
    """A context manager that initializes, starts and finally deletes a server."""

    def __init__(self):
        debian_directories = sorted(
            map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True
        )
        pg_ctl = shutil.which(
            "pg_ctl", path=os.pathsep.join([*debian_directories, os.environ["PATH"]])
        )
        assert pg_ctl, "These tests need PostgreSQL's server programs."
        self._bin_directory = Path(pg_ctl).resolve().parent
        self._user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL cannot run as root.
        self._database_indexes = itertools.count()
        self.port = find_free_port()

    def __enter__(self):
        self._directory = Path(tempfile.mkdtemp(prefix="postgres-"))
        if self._user:
            shutil.chown(self._directory, self._user)
        self._run_program(
            "initdb", "-D", "data", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-sync"
        )
        self.start()
        return self

    def __exit__(self, *exception_info):
        self.crash()
        shutil.rmtree(self._directory)

    def start(self):
        """Start the server, and wait until it accepts connections."""
        options = f"-h 127.0.0.1 -p {self.port} -k {self._directory}"
        self._run_program("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def crash(self):
        """Stop the server without a clean shutdown."""
        self._run_program("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop")

    def create_database(self):
        """Create an empty database, and return its URL."""
        name = f"study_{next(self._database_indexes)}"
        self._run_program("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "tests", name)
        return f"postgresql://tests@127.0.0.1:{self.port}/{name}"

    def _run_program(self, program, *arguments):
        command = [self._bin_directory / program, *arguments]
        subprocess.run(
            command, cwd=self._directory, user=self._user, check=True, stdout=subprocess.DEVNULL
        )
