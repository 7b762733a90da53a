"""Finds the files that `report` and `export` have written, and archives the report.

`status` imports this module, so it must load no heavy library.
"""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from geobaseline.analysis.summary_types import Summary
from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.hits.schema import runs
from geobaseline.jobs import JOB_DIRECTORY_NAME
from geobaseline.study import Study

EXPORT_TABLE_NAMES = ("items", "answers", "predictions", "workers", "qualification", "incidents")
COMPRESSIBLE_SUFFIXES = {".html", ".js", ".css", ".json", ".csv", ".svg", ".tex", ".txt"}


@dataclass(frozen=True)
class StoredReport:
    """A report in a study's directory.

    Attributes:
        written_at: The Unix time at which it was written.
        summary: The content of its `summary.json`.
        archive: The path of its ZIP file, or None if that is missing or older than the report.
    """

    written_at: float
    summary: Summary
    archive: Path | None


def load_latest_report(study: Study) -> StoredReport | None:
    """Load the report of `study`, or return None if its summary is missing or not valid JSON."""
    summary_path, archive = get_report_directory(study) / "summary.json", get_archive_path(study)
    try:
        written_at, summary = summary_path.stat().st_mtime, json.loads(summary_path.read_bytes())
    except FileNotFoundError, ValueError:
        return None
    is_archive_current = archive.exists() and archive.stat().st_mtime >= written_at
    return StoredReport(written_at, summary, archive if is_archive_current else None)


def create_report_archive(study: Study, progress: ProgressCallback = ignore_progress) -> None:
    """Write the report of `study`, with its media, as one ZIP file. `progress` counts the files."""
    # Imported here, because the report package loads matplotlib.
    from geobaseline.analysis.report.output_directory import list_report_files

    report_directory = get_report_directory(study)
    names = sorted(list_report_files(report_directory))
    with (
        replace_file_atomically(get_archive_path(study)) as temporary_path,
        zipfile.ZipFile(temporary_path, "w") as archive,
    ):
        for completed_count, name in enumerate(names, 1):
            is_compressible = Path(name).suffix in COMPRESSIBLE_SUFFIXES
            compression = zipfile.ZIP_DEFLATED if is_compressible else zipfile.ZIP_STORED
            archive.write(report_directory / name, f"report/{name}", compression)
            progress("Packing the report", completed_count, len(names))


def list_exported_files(study: Study) -> list[Path]:
    """List the files that `export` has written for `study`, ignoring others in that directory."""
    paths = (get_export_path(study, name) for name in EXPORT_TABLE_NAMES)
    return [path for path in paths if path.is_file()]


def list_uploaded_systems(study: Study) -> list[str]:
    """List the names of the runs that `add_predictions` has stored in `study`, alphabetically."""
    with study.database.begin_read() as connection:
        query = select(runs.c.system).filter_by(uploaded=True).order_by(runs.c.system)
        return list(connection.scalars(query))


def get_report_directory(study: Study) -> Path:
    """Return the directory that the report of `study` is written to."""
    return study.folder / "report"


def get_export_path(study: Study, table_name: str) -> Path:
    """Return the CSV file of `table_name` in the export of `study`."""
    return study.folder / "export" / f"{table_name}.csv"


def get_archive_path(study: Study) -> Path:
    """Return the path of the ZIP file of the report of `study`, which may not exist."""
    return study.folder / JOB_DIRECTORY_NAME / "report.zip"
