"""The resources that systems share: a disk cache, parallel execution and progress reporting."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import platformdirs

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.core.errors import InputError
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.machine.parallel import map_in_processes, map_in_threads, map_on_cluster

type Extractor = Callable[[str], np.ndarray]
"""Computes a feature array from the path of a media file."""

# A file could be modified again within this interval without its timestamps changing.
TIMESTAMP_RESOLUTION_SECONDS = 3.0
MAX_LISTED_ERRORS = 20


@dataclass
class Workspace:
    """The cache, executor and progress callback that `fit` and `predict` receive.

    Attributes:
        cache_directory: Where features and other arrays are cached.
        progress: Called as `progress(task, completed_count, total_count)` to report progress.
        scheduler_address: The address of a Dask scheduler, or empty to use the local cores.
    """

    cache_directory: Path = field(
        default_factory=lambda: platformdirs.user_cache_path("geobaseline")
    )
    progress: ProgressCallback = ignore_progress
    scheduler_address: str = ""

    def map_jobs[Job, Result](
        self,
        task: str,
        function: Callable[[Job], Result],
        jobs: Sequence[Job],
        *,
        use_threads: bool = False,
    ) -> Iterator[Result]:
        """Apply `function` to each of `jobs`, on all local cores or on the cluster.

        Args:
            task: The label for progress reports.
            function: A picklable function of one job.
            jobs: The arguments to `function`.
            use_threads: Use local threads instead of processes. This suits a function that spends
                its time inside NumPy.

        Returns:
            An iterator over the results, in the order of `jobs`.
        """
        if self.scheduler_address and jobs:
            results = map_on_cluster(self.scheduler_address, function, jobs)
        elif use_threads:
            results = map_in_threads(function, jobs)
        else:
            results = map_in_processes(function, jobs)
        return self._report_progress(task, results, len(jobs))

    def features(
        self, name: str, extract: Extractor, files: Sequence[str], *, in_process: bool = False
    ) -> Iterator[np.ndarray]:
        """Extract an array from each of `files`, in parallel and cached by file content.

        Args:
            name: The cache name. Change it whenever `extract` would give different results.
            extract: A picklable function from a file path to an array. It raises `InputError` for a
                corrupt file.
            files: The paths of the media files.
            in_process: Run `extract` in this process, for a model that uses all cores itself.

        Returns:
            An iterator over the arrays, in the order of `files`.

        Raises:
            InputError: If a file cannot be read. Corrupt files are reported together, after the
                features of all other files have been cached.
        """
        return map(np.load, self.extract_feature_files(name, extract, files, in_process=in_process))

    def extract_feature_files(
        self, name: str, extract: Extractor, files: Sequence[str], *, in_process: bool = False
    ) -> list[Path]:
        """Extract like `features`, but return cache paths, for arrays that are read repeatedly.

        Args:
            name: The cache name.
            extract: A picklable function from a file path to an array.
            files: The paths of the media files.
            in_process: Run `extract` in this process.

        Returns:
            The path of an `.npy` file for each of `files`.

        Raises:
            InputError: If a file is unreadable or corrupt.
        """
        digests = self._report_progress(
            "Checking media files", map(self._hash_file, files), len(files)
        )
        paths = [self._get_cache_path(name, digest).with_suffix(".npy") for digest in digests]
        uncached_files = {
            path: file for path, file in zip(paths, files, strict=True) if not path.exists()
        }
        jobs = [str(Path(file).absolute()) for file in uncached_files.values()]
        task = f"Extracting {name.rstrip('-0123456789')}"
        try_extract = partial(_try_extract, extract)
        if in_process:
            results = self._report_progress(task, map(try_extract, jobs), len(jobs))
        else:
            results = self.map_jobs(task, try_extract, jobs)

        error_messages = []
        for path, result in zip(uncached_files, results, strict=True):
            if isinstance(result, str):
                error_messages.append(result)
            else:
                _save_array(path, result)
        if error_messages:
            raise InputError(_format_file_errors(error_messages))
        return paths

    def load_or_compute(
        self, name: str, key: object, compute: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Return a cached array, computing and storing it on a cache miss.

        Args:
            name: The cache name.
            key: A picklable value that includes everything on which the array depends.
            compute: Returns the array. Nothing is cached if it raises.

        Returns:
            The array, as loaded from the cache.
        """
        path = self._get_cache_path(name, joblib.hash(key, "sha1")).with_suffix(".npy")
        if not path.exists():
            _save_array(path, compute())
        return np.load(path)

    def _report_progress[Result](
        self, task: str, results: Iterator[Result], total: int
    ) -> Iterator[Result]:
        """Yield `results`, reporting each as progress of `task` out of `total`."""
        for completed_count, result in enumerate(results, 1):
            self.progress(task, completed_count, total)
            yield result

    def _get_cache_path(self, name: str, digest: str) -> Path:
        """Return the path of the entry `digest` in the cache `name`."""
        return self.cache_directory.absolute() / name / digest[:2] / digest

    def _hash_file(self, file: str) -> str:
        """Return the SHA-256 of the content of `file`, cached while its `stat` is unchanged."""
        path = Path(file).absolute()
        try:
            stat = path.stat()
            file_state = repr((path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
            state_digest = hashlib.sha256(file_state.encode()).hexdigest()
            digest_path = self._get_cache_path("digests", state_digest)
            if digest_path.exists():
                return digest_path.read_text()
            with path.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"{file} cannot be read: {error.strerror}.") from None
        if time.time() - max(stat.st_mtime, stat.st_ctime) > TIMESTAMP_RESOLUTION_SECONDS:
            with replace_file_atomically(digest_path) as temporary_path:
                temporary_path.write_text(digest)
        return digest


def _try_extract(extract: Extractor, file: str) -> np.ndarray | str:
    """Return `extract(file)`, or the error message if it raises `InputError`."""
    # A file that a Dask worker cannot see raises here, and is not reported as corrupt.
    Path(file).stat()
    try:
        return extract(file)
    except InputError as error:
        return str(error)


def _save_array(path: Path, values: np.ndarray) -> None:
    """Write `values` to `path` atomically."""
    with replace_file_atomically(path) as temporary_path:
        np.save(temporary_path, values)


def _format_file_errors(error_messages: Sequence[str]) -> str:
    """Join up to `MAX_LISTED_ERRORS` of `error_messages`, and append the remedy."""
    lines = list(error_messages[:MAX_LISTED_ERRORS])
    if len(error_messages) > MAX_LISTED_ERRORS:
        lines.append(f"In total, {len(error_messages):,} files are unreadable.")
    lines.append(
        "Repair or remove these files and run again. The other files' features are cached."
    )
    return "\n".join(lines)
