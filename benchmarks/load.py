"""Simulates concurrent workers over real sockets, in one thread so the server has a free core."""

import asyncio
import json
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

TIMEOUT_SECONDS = 60


@dataclass
class LoadResult:
    """The measurements of one load run."""

    latencies: list[float] = field(default_factory=list)  # Of each acknowledged answer, in seconds.
    acknowledged: list[tuple[int, int]] = field(default_factory=list)  # Assignment and step.
    errors: list[str] = field(default_factory=list)
    elapsed_seconds: float = 0


class HttpConnection:
    """A minimal HTTP/1.1 client. A full client would use more CPU than the server under test."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def post(self, path: str, body: object) -> dict[str, Any]:
        """Send `body` as JSON to `path`. Raises `ConnectionError` unless the status is 200."""
        content = json.dumps(body).encode()
        request_head = (
            f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
        )
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                self._streams = self._streams or await asyncio.open_connection(
                    "127.0.0.1", self._port
                )
                reader, writer = self._streams
                writer.write(
                    f"{request_head}Content-Length: {len(content)}\r\n\r\n".encode() + content
                )
                response_head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = int(response_head.partition(b"content-length:")[2].partition(b"\r\n")[0])
                response_body = await reader.readexactly(length)
        except (OSError, EOFError) as error:
            self.close()
            raise ConnectionError(repr(error)) from error
        if b"connection: close" in response_head:
            self.close()
        if response_head[9:12] != b"200":
            raise ConnectionError(f"{response_head[9:12].decode()} {response_body[:200]!r}")
        return json.loads(response_body)

    def close(self) -> None:
        """Close the socket. The next request reconnects."""
        if self._streams:
            self._streams[1].close()
        self._streams = None


StopCondition = Callable[[], bool]
Workload = Callable[[HttpConnection, str, LoadResult, StopCondition], Awaitable[None]]


def make_deadline(seconds: float) -> StopCondition:
    """Return a stop condition that becomes true after `seconds`."""
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() >= deadline


async def complete_hits(
    connection: HttpConnection, token: str, result: LoadResult, should_stop: StopCondition
) -> None:
    """Claim, answer and comment as the worker `token`, without pausing, until `should_stop()`.

    Like the worker page, it retries failed requests on `connection`. Timings go into `result`.
    """
    state: dict[str, Any] = {"stage": "consent"}
    while not should_stop() and state["stage"] != "no_work":
        route, body = {"ready": "claim", "step": "answer"}.get(state["stage"], state["stage"]), {}
        if route == "comment":
            body = {"assignment": state["assignment"]}
        elif route == "answer":
            step = state["assignment"], state["step"]["number"]
            body = {"assignment": step[0], "step": step[1], "lat": 48.1, "lon": 11.5}
            body |= {"seconds": 30.0, "played": 1.0, "cues": ["guess"], "searches": ["munich"]}
        started_at = time.monotonic()
        try:
            state = await connection.post(f"/w/{token}/{route}", body)
        except ConnectionError as error:
            result.errors.append(f"{route}: {error}")
            await asyncio.sleep(0.05)
            continue
        if route == "answer":
            result.latencies.append(time.monotonic() - started_at)
            result.acknowledged.append(step)


async def commit_rows(
    connection: HttpConnection, token: str, result: LoadResult, should_stop: StopCondition
) -> None:
    """Post to `/floor` on `connection` until `should_stop()`, recording latencies in `result`."""
    while not should_stop():
        started_at = time.monotonic()
        await connection.post("/floor", {"lat": 48.1, "lon": 11.5})
        result.latencies.append(time.monotonic() - started_at)


async def download_slowly(port: int, path: str, should_stop: StopCondition) -> None:
    """Download a byte range of `path` from `port` at about 20 kB/s, until `should_stop()`."""
    client_socket = socket.socket()
    client_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client_socket.setblocking(False)
    loop = asyncio.get_running_loop()
    with client_socket:
        await loop.sock_connect(client_socket, ("127.0.0.1", port))
        request = f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nRange: bytes=1-\r\n\r\n"
        await loop.sock_sendall(client_socket, request.encode())
        assert (await loop.sock_recv(client_socket, 12)).endswith(b"206")
        while not should_stop():
            await loop.sock_recv(client_socket, 4096)
            await asyncio.sleep(0.2)


def run_load(
    workload: Workload,
    ports: Sequence[int],
    tokens: Sequence[str],
    should_stop: StopCondition,
    download_paths: Sequence[str] = (),
) -> LoadResult:
    """Run `workload` concurrently for each of `tokens`, until `should_stop()`.

    The workers are distributed over the servers at `ports`. Each of `download_paths` is downloaded
    slowly from the first server in the meantime.
    """

    async def run_clients() -> LoadResult:
        result, started_at = LoadResult(), time.monotonic()
        connections = [HttpConnection(ports[index % len(ports)]) for index in range(len(tokens))]
        async with asyncio.TaskGroup() as group:
            download_tasks = [
                group.create_task(download_slowly(ports[0], path, should_stop))
                for path in download_paths
            ]
            pairs = zip(connections, tokens, strict=True)
            await asyncio.gather(
                *(workload(connection, token, result, should_stop) for connection, token in pairs)
            )
            result.elapsed_seconds = time.monotonic() - started_at
            for download in download_tasks:
                download.cancel()
        for connection in connections:
            connection.close()
        return result

    return asyncio.run(run_clients())
