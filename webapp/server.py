"""The production HTTP server. It is waitress, which runs on every platform that Python does."""

import logging
import socket
import sys
import threading
from contextlib import suppress
from typing import Any

from flask import Flask
from waitress import wasyncore
from waitress.server import create_server

from geobaseline.core.errors import InputError

THREAD_COUNT = 16  # Threads mostly wait for the disk, and concurrent writers share one fsync.
MAX_CONNECTIONS = 500 if sys.platform == "win32" else 4000  # Windows can select on only 512.
MAX_BODY_BYTES = 2_000_000  # Twice the size of the console's upload chunks.
IDLE_TIMEOUT_SECONDS = 60
SLEEP_SECONDS_PER_CONNECTION = 1e-5


class Server:
    """A server for `app` that listens on `host` and `port` immediately, and responds during `run`.

    Port 0 selects a free port, which `effective_port` then holds.
    """

    def __init__(self, app: Flask, host: str, port: int) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A short queue is normal.
        _raise_open_file_limit(2 * MAX_CONNECTIONS + 200)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise InputError(f"Cannot serve on {host}, port {port}: {error.strerror}.") from None
        self.effective_port: int = listener.getsockname()[1]
        self._channels: dict[int, Any] = {}
        self._stop_event = threading.Event()
        self._waitress: Any = create_server(
            app,
            map=self._channels,
            sockets=[listener],
            threads=THREAD_COUNT,
            connection_limit=MAX_CONNECTIONS,
            channel_timeout=IDLE_TIMEOUT_SECONDS,
            max_request_body_size=MAX_BODY_BYTES,
            # A local reverse proxy terminates HTTPS, and reports the client's IP address.
            trusted_proxy="127.0.0.1",
            trusted_proxy_headers={"x-forwarded-for", "x-forwarded-proto"},
            ident="",
        )

    def run(self) -> None:
        """Serve requests until Ctrl+C, or until another thread calls `stop`.

        Each iteration of waitress's loop polls every connection. With hundreds of connections,
        its own `run` would starve the request threads, so this loop sleeps between iterations.
        """
        with suppress(KeyboardInterrupt):
            while not self._stop_event.wait(SLEEP_SECONDS_PER_CONNECTION * len(self._channels)):
                wasyncore.loop(1, use_poll=True, map=self._channels, count=1)
        self._waitress.task_dispatcher.shutdown()
        wasyncore.close_all(self._channels)

    def stop(self) -> None:
        """Make `run` return. It is safe to call from any thread."""
        self._waitress.trigger.pull_trigger(self._stop_event.set)


def _raise_open_file_limit(target_limit: int) -> None:
    """Raise the soft limit on open files to `target_limit`, or as far as the hard limit allows.

    The usual default, 256 or 1,024, is too low for 500 concurrent workers.
    """
    if sys.platform != "win32":
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        target_limit = (
            target_limit if hard_limit == resource.RLIM_INFINITY else min(target_limit, hard_limit)
        )
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, target_limit), hard_limit))
