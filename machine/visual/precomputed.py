"""Descriptors that were computed elsewhere, such as the Placing Task's, looked up by file name.

They are stored as an .npz file or as a directory of .npy files. The array `files` holds each row's
file name, and every other array is one descriptor. A video's keyframes are rows with the same name.
"""

import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath

import numpy as np

from geobaseline.core.errors import InputError
from geobaseline.machine.visual.descriptors import DescriptorBatches
from geobaseline.machine.workspace import Workspace

FILES_PER_BATCH = 4096


class PrecomputedDescriptors:
    """The descriptors at `path`, with the interface of `ComputedDescriptors`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._arrays = self._load_arrays()
        names = self._arrays.pop("files", np.zeros(0))
        if names.ndim != 1 or names.dtype.kind not in "US" or not self._arrays:
            raise InputError(
                f"{path} needs an array 'files' of names, and one for each descriptor."
            )
        for name, values in self._arrays.items():
            if values.ndim != 2 or len(values) != len(names) or values.dtype.kind not in "biuf":
                raise InputError(
                    f"{path}: '{name}' must have a row of numbers for each of the "
                    f"{len(names):,} names in 'files', but is {values.dtype} {values.shape}."
                )
        self.widths = {name: values.shape[1] for name, values in self._arrays.items()}
        self._rows_by_name: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(names.tolist()):
            text = name if isinstance(name, str) else name.decode(errors="replace")
            self._rows_by_name[text.replace("\\", "/").removeprefix("./")].append(row)
        self._file_by_name: dict[str, str] = {}

    def load_keyframes(self, files: Sequence[str], workspace: Workspace) -> DescriptorBatches:
        """Return all rows of each of `files`."""
        return self._generate_batches([self._find_rows(file) for file in files])

    def load_middle_frames(self, files: Sequence[str], workspace: Workspace) -> DescriptorBatches:
        """Return the middle row of each of `files`."""
        return self._generate_batches(
            [[rows[len(rows) // 2]] for rows in map(self._find_rows, files)]
        )

    def _load_arrays(self) -> dict[str, np.ndarray]:
        """Load the arrays by name. Those in a directory are memory-mapped."""
        try:
            if self._path.is_dir():
                return {file.stem: np.load(file, "r") for file in sorted(self._path.glob("*.npy"))}
            with self._path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                return {name: np.asarray(values) for name, values in sorted(arrays.items())}
        except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{self._path} is not a readable .npz file or directory of .npy files, "
                f"with names as text and descriptors as numbers: {error}"
            ) from None

    def _find_rows(self, file: str) -> list[int]:
        """Return the rows of the longest name that is a path suffix of `file`."""
        name = PurePath(file).as_posix()
        while name and name not in self._rows_by_name:
            name = name.partition("/")[2]
        if not name:
            raise InputError(f"{self._path} has no features for {file}.")
        if (other_file := self._file_by_name.setdefault(name, file)) != file:
            raise InputError(
                f"{self._path}: '{name}' could be {other_file} or {file}. "
                "Include directories in the names in 'files'."
            )
        return self._rows_by_name[name]

    def _generate_batches(self, rows_by_file: Sequence[list[int]]) -> DescriptorBatches:
        """Yield the vectors at `rows_by_file`, `FILES_PER_BATCH` files at a time."""
        for start in range(0, len(rows_by_file), FILES_PER_BATCH):
            batch = rows_by_file[start : start + FILES_PER_BATCH]
            rows = np.concatenate(batch)
            # Remap a directory for each batch, or all of its pages would stay resident.
            arrays = self._load_arrays() if self._path.is_dir() else self._arrays
            vectors = np.hstack([arrays[name][rows] for name in self.widths], dtype=np.float32)
            if (invalid_rows := rows[~np.isfinite(vectors).all(axis=1)]).size:
                raise InputError(
                    f"{self._path}: row {invalid_rows[0]} (from 0) has NaN or infinity."
                )
            yield start + np.repeat(np.arange(len(batch)), list(map(len, batch))), vectors
