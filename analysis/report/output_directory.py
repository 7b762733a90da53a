"""Replaces the report in an output directory as a whole, and preserves the user's other files.

A report is built in a hidden staging directory, and moved only when it is complete. A manifest
lists its files, and the next report replaces or removes only those.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.core.errors import InputError

MANIFEST_PATH = "assets/report-files.txt"
SUBDIRECTORIES = ("assets", "figures", "media", "tables")
# These are moved last, so that every file they refer to is already in the directory.
ENTRY_FILES = ("summary.json", "index.html")


@contextmanager
def replace_report(output_directory: Path) -> Iterator[Path]:
    """Yield an empty staging directory, whose files replace the report in `output_directory`.

    If the body raises, the previous report is unchanged.

    Raises:
        InputError: An `OSError` occurred, or a file outside the manifest would be overwritten.
    """
    staging_directory = output_directory / ".partial-report"
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        with FileLock(output_directory / ".report.lock"):
            shutil.rmtree(staging_directory, ignore_errors=True)  # Left by a killed process.
            old_names = list_report_files(output_directory)
            _check_no_overwrite(output_directory, set(ENTRY_FILES) - old_names)
            staging_directory.mkdir()
            try:
                yield staging_directory
                _install_staged_files(staging_directory, output_directory, old_names)
            finally:
                shutil.rmtree(staging_directory, ignore_errors=True)
    except OSError as error:
        raise InputError(f"The report cannot be written to {output_directory}: {error}.") from error


def remove_report(output_directory: Path) -> None:
    """Delete the files of the report in `output_directory`, if there is one."""
    if output_directory.is_dir():
        with FileLock(output_directory / ".report.lock"):
            for name in [*list_report_files(output_directory), MANIFEST_PATH]:
                (output_directory / name).unlink(missing_ok=True)


def _install_staged_files(
    staging_directory: Path, output_directory: Path, old_names: set[str]
) -> None:
    new_names = {
        path.relative_to(staging_directory).as_posix()
        for path in staging_directory.rglob("*")
        if path.is_file()
    }
    _check_no_overwrite(output_directory, new_names - old_names)
    # If the move is interrupted, the next run must recognise the files of both reports.
    _write_manifest(output_directory, old_names | new_names)
    for name in SUBDIRECTORIES:
        (output_directory / name).mkdir(exist_ok=True)
    for name in [*new_names.difference(ENTRY_FILES), *ENTRY_FILES]:
        (staging_directory / name).replace(output_directory / name)
    for name in old_names - new_names:
        (output_directory / name).unlink(missing_ok=True)
    _write_manifest(output_directory, new_names)
    for name in SUBDIRECTORIES:
        with suppress(OSError):  # Removes only empty directories.
            (output_directory / name).rmdir()


def _check_no_overwrite(output_directory: Path, names: set[str]) -> None:
    if existing_names := sorted(name for name in names if (output_directory / name).exists()):
        raise InputError(
            f"{output_directory / existing_names[0]} is not part of an earlier report, and would "
            "be overwritten. Move it, or choose another output directory."
        )


def list_report_files(output_directory: Path) -> set[str]:
    """Return the relative paths in the manifest of the report in `output_directory`.

    Paths outside a report's own directories are ignored, so a corrupt manifest cannot cause other
    files to be deleted.
    """
    manifest_path = output_directory / MANIFEST_PATH
    names = manifest_path.read_text(encoding="utf-8").splitlines() if manifest_path.exists() else []
    return {
        name
        for name in names
        if name in ENTRY_FILES or Path(name).parent.as_posix() in SUBDIRECTORIES
    }


def _write_manifest(output_directory: Path, names: set[str]) -> None:
    with replace_file_atomically(output_directory / MANIFEST_PATH) as temporary_path:
        temporary_path.write_text("".join(f"{name}\n" for name in sorted(names)), encoding="utf-8")
