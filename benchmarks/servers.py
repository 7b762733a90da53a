"""Runs servers as subprocesses, for benchmarks and fault tests."""

import re
import subprocess
import sys
from pathlib import Path
from typing import Self

import psutil

GEOBASELINE_COMMAND = [sys.executable, "-c", "from geobaseline.cli.main import main; main()"]


class ServerProcess:
    """A server started with `command`. Construction blocks until it has printed its URL."""

    def __init__(self, *command: object) -> None:
        self.process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        url_match = re.search(r"http://127\.0\.0\.1:(\d+)", self.process.stdout.readline())
        assert url_match, "The server did not start."
        self.port = int(url_match[1])

    @classmethod
    def serve_study(cls, study_directory: Path, port: int = 0) -> Self:
        """Start `geobaseline serve` for `study_directory` on `port`, where 0 is any free port."""
        return cls(*GEOBASELINE_COMMAND, "serve", study_directory, "--port", port)

    def get_cpu_seconds(self) -> float:
        """Return the user and system CPU time that the server has used."""
        return sum(psutil.Process(self.process.pid).cpu_times()[:2])

    def kill(self) -> None:
        """Kill the server, and wait for it to exit."""
        with self.process:
            self.process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()
