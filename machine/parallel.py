"""Ordered parallel maps: in threads, in processes, or on a Dask cluster.

A local job gets one BLAS thread, so that its rounding does not depend on where it runs. On a busy
machine, small matrix products are also up to 70 times faster than with competing BLAS threads.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from itertools import islice
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from geobaseline.core.errors import InputError

MIN_PROCESS_POOL_SECONDS = 4.0  # Shorter work would finish before new processes could help.
CONNECT_TIMEOUT_SECONDS = 10
FIRST_WORKER_TIMEOUT_SECONDS = 300  # A batch queue may be slow to start the first Dask worker.
MAX_PENDING_JOBS_PER_THREAD = 8  # Keeps Dask workers busy, while bounding unread results.


def map_in_threads[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job]
) -> Iterator[Result]:
    """Yield `function(job)` for each of `jobs`, in order. Suits work that releases the GIL."""
    with limit_blas_threads():
        if len(jobs) < 2:
            yield from map(function, jobs)
        else:
            with ThreadPoolExecutor(joblib.cpu_count()) as pool:
                yield from pool.map(function, jobs)


def map_in_processes[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job]
) -> Iterator[Result]:
    """Yield `function(job)` for each of `jobs`, in order.

    Jobs run in this process until their measured rate justifies starting a process pool.
    """
    start_time, completed_count = time.monotonic(), 0
    with limit_blas_threads():
        while completed_count < len(jobs) and not _is_process_pool_faster(
            time.monotonic() - start_time, completed_count, len(jobs) - completed_count
        ):
            yield function(jobs[completed_count])
            completed_count += 1
    if completed_count < len(jobs):
        yield from joblib.Parallel(-1, return_as="generator")(
            map(joblib.delayed(function), jobs[completed_count:])
        )


def limit_blas_threads() -> AbstractContextManager[object]:
    """Return a context manager that limits BLAS to one thread."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


def _is_process_pool_faster(
    elapsed_seconds: float, completed_count: int, remaining_count: int
) -> bool:
    """Return whether `remaining_count` jobs justify a pool, at the rate measured so far."""
    # The first job includes import time, so an early estimate of the rate is unreliable.
    has_rate_estimate = elapsed_seconds > MIN_PROCESS_POOL_SECONDS / 4
    return (
        has_rate_estimate
        and remaining_count > 1
        and elapsed_seconds * remaining_count > MIN_PROCESS_POOL_SECONDS * completed_count
    )


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    """Return a shared controller. Finding the BLAS libraries takes longer than many jobs."""
    return ThreadpoolController()


def map_on_cluster[Job, Result](
    scheduler_address: str, function: Callable[[Job], Result], jobs: Sequence[Job]
) -> Iterator[Result]:
    """Yield `function(job)` for each of `jobs`, in order, computed at `scheduler_address`.

    The Dask workers must have geobaseline installed and see the same files. Dask resubmits the
    jobs of a worker that dies.
    """
    try:
        import distributed
    except ImportError:
        raise InputError(
            f"The cluster at {scheduler_address} needs Dask: pip install 'geobaseline[cluster]'. "
            "To use the local cores instead, leave `cluster` empty."
        ) from None

    with _connect_to_scheduler(distributed, scheduler_address) as client:
        unsubmitted_jobs = iter(jobs)
        futures: deque[Any] = deque()
        max_pending_count = MAX_PENDING_JOBS_PER_THREAD * max(1, sum(client.nthreads().values()))
        for job in jobs:
            for next_job in islice(unsubmitted_jobs, max_pending_count - len(futures)):
                futures.append(client.submit(function, next_job, pure=False))
            try:
                yield futures.popleft().result()
            except distributed.KilledWorker:
                raise InputError(
                    f"Every Dask worker at {scheduler_address} that ran this job died: "
                    f"{job!s:.200}. The workers may need more memory."
                ) from None
            except FileNotFoundError as error:
                raise InputError(
                    f"A Dask worker at {scheduler_address} cannot see {error.filename}. "
                    "Workers need the media and the cache directory under the same paths."
                ) from None


def _connect_to_scheduler(distributed: Any, scheduler_address: str) -> Any:
    """Return a client for `scheduler_address`, once the cluster has at least one worker."""
    try:
        client = distributed.Client(
            scheduler_address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot connect to a Dask scheduler at {scheduler_address}: {error}"
        ) from None
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        client.close()
        raise InputError(
            f"The Dask scheduler at {scheduler_address} has no workers "
            f"after {FIRST_WORKER_TIMEOUT_SECONDS} seconds."
        ) from None
    return client
