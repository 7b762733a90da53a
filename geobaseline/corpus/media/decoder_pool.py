"""Running media jobs in worker processes, so that a decoder crash affects only one file."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Self

import av
from joblib import cpu_count
from joblib.externals.loky.backend.context import LokyContext
from pebble import ProcessExpired, ProcessPool

from geobaseline.corpus.media.errors import MediaError, describe_error

# Results are batched, because inserting one photo at a time takes longer than preparing it.
BATCH_INTERVAL_SECONDS = 0.25
# What decoders, and arithmetic on header values, raise for a malformed file. Any other exception
# is a bug and is propagated.
MALFORMED_FILE_ERRORS = (
    ArithmeticError,
    EOFError,
    MemoryError,
    RuntimeError,
    ValueError,
    av.FFmpegError,
)


class _WorkerContext(LokyContext):
    """A start method that, unlike multiprocessing's, does not run the user's script again."""

    Process = staticmethod(partial(LokyContext.Process, env={"OPENBLAS_NUM_THREADS": "1"}))


class DecoderPool:
    """Up to one worker process per CPU core.

    Workers start on demand. They stop when the `with` block ends or the parent process dies.

    Each worker is a Pebble pool of size one. In a larger pool, a worker that crashes just after it
    receives a task can fail every queued task, or leave its own task pending forever.
    """

    def __init__(self) -> None:
        self.process_count: int = cpu_count()
        self._workers: set[ProcessPool] = set()
        # Nothing is sent on this pipe. Workers detect the parent's death by its end-of-file.
        self._liveness_reader, self._liveness_writer = Pipe(duplex=False)

    def map_files[T](
        self, job: Callable[[Path], T], files: Iterable[Path]
    ) -> Iterator[dict[Path, T | MediaError]]:
        """Call `job` on each of `files`, and yield the results in batches as they complete.

        A file that is invalid or crashes its worker maps to a `MediaError`. An `OSError`, such as
        a full disk, is not specific to one file and is raised.
        """
        queue = deque(files)
        running: dict[Future[T], tuple[ProcessPool, Path]] = {}
        batch: dict[Path, T | MediaError] = {}
        deadline = time.monotonic()
        while queue or running:
            while queue and len(running) < self.process_count:
                worker = self._get_idle_worker({worker for worker, _ in running.values()})
                file = queue.popleft()
                running[worker.schedule(_run_job, (job, file))] = worker, file
            if batch and time.monotonic() >= deadline:
                yield batch
                batch, deadline = {}, time.monotonic() + BATCH_INTERVAL_SECONDS
            for future in wait(running, BATCH_INTERVAL_SECONDS, FIRST_COMPLETED).done:
                _, file = running.pop(future)
                batch[file] = _get_result(future, file)
        if batch:
            yield batch

    def _get_idle_worker(self, busy_workers: set[ProcessPool]) -> ProcessPool:
        """Return a usable worker that is not in `busy_workers`, starting one if there is none."""
        for worker in self._workers - busy_workers:
            if worker.active:
                return worker
        worker = ProcessPool(
            max_workers=1,
            initializer=_exit_with_parent,
            initargs=(self._liveness_reader,),
            context=_WorkerContext(),
        )
        self._workers.add(worker)
        return worker

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        for worker in self._workers:
            worker.stop()
        for worker in self._workers:
            worker.join()
        self._liveness_reader.close()
        self._liveness_writer.close()


def _get_result[T](future: Future[T], file: Path) -> T | MediaError:
    try:
        return future.result()
    except MediaError as error:
        return error
    except ProcessExpired, BrokenExecutor:
        return MediaError(file, "the decoder crashed or ran out of memory")


def _exit_with_parent(liveness_reader: Connection) -> None:
    """Make this worker exit, even during a job, when `liveness_reader` reaches end-of-file."""

    def wait_for_eof() -> None:
        try:
            liveness_reader.recv()
        finally:
            os._exit(0)

    threading.Thread(target=wait_for_eof, daemon=True).start()


def _run_job[T](job: Callable[[Path], T], file: Path) -> T:
    """Call `job` on `file` in a worker, converting its errors to types that can be pickled."""
    try:
        return job(file)
    except OSError as error:  # FFmpeg's subclasses cannot be unpickled.
        raise OSError(error.errno, describe_error(error)) from error
    except MALFORMED_FILE_ERRORS as error:
        detail = f"{type(error).__name__}: {describe_error(error)}"
        raise MediaError(file, f"cannot be read ({detail})") from error
    except MediaError:
        raise
    except Exception as error:
        error.add_note(f"Raised while processing {file}.")
        raise
