"""The function for each kind of job. Each reports progress to its `job`, and returns a summary.

Heavy dependencies are imported inside the functions, so that small jobs start quickly.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from geobaseline import output_files
from geobaseline.core.errors import InputError
from geobaseline.core.messages import Problem
from geobaseline.corpus.conditions import ConditionName
from geobaseline.jobs import Job, JobKind, uploads
from geobaseline.monitoring import flags
from geobaseline.study import Study

MAX_STORED_MESSAGES = 1000


def import_upload(study: Study, job: Job, batch: str, **options: Any) -> str:
    """Import the upload `batch` into `study`, passing `options` to `import_items`.

    Tables are imported first. Media that no table lists must have embedded coordinates.
    """
    from geobaseline.corpus.media.probe import is_media
    from geobaseline.corpus.tables import is_table, read_items
    from geobaseline.importing import import_items

    options["progress"] = job.update_progress
    with uploads.consume_batch(study, batch) as upload:
        tables = [file for file in upload.files if is_table(file)]
        referenced_paths: list[str] = []
        for table in tables if len(upload.files) > len(tables) else ():
            with suppress(InputError):  # `import_items` reports the error below.
                referenced_paths.extend(read_items(table).frame.get("file", []))
        upload.match_paths(referenced_paths)
        outcomes = [import_items(study, *tables, find_file=upload.resolve_path, **options)]
        for file in set(upload.matches.values()):
            file.unlink()
        unlisted_files = [file for file in upload.files if file.exists()]
        if any(map(is_media, unlisted_files)):
            outcomes.append(import_items(study, upload.get_import_root(), **options))
        unsupported_files = [
            file for file in unlisted_files if not is_table(file) and not is_media(file)
        ]
        problems = [line for outcome in outcomes for line in outcome.problems]
        problems += [
            Problem(file, "it is not a table, video, photo or recording")
            for file in unsupported_files
        ]
        notes = [line for outcome in outcomes for line in outcome.notes]
        job.problems = list(map(upload.format_message, problems[:MAX_STORED_MESSAGES]))
        job.notes = list(map(upload.format_message, notes[:MAX_STORED_MESSAGES]))
    added_count = sum(outcome.added for outcome in outcomes)
    existing_count = sum(outcome.already_there for outcome in outcomes)
    return (
        f"Added: {added_count:,}. Already in the study: {existing_count:,}. "
        f"Left out: {len(problems):,}."
    )


def check_playback(study: Study, job: Job) -> str:
    """Decode every media file that `study` shows to workers, and list the failures in `job`."""
    from geobaseline.monitoring import media_checks

    rows = media_checks.list_items_with_media(study, "tutorial", "qualification", "main")
    error_messages = media_checks.find_media_errors(study, rows, job.update_progress)
    job.problems = error_messages[:MAX_STORED_MESSAGES]
    return f"Items read to the end: {len(rows):,}. Files lost or damaged: {len(error_messages):,}."


def compute_flags(study: Study, job: Job) -> str:
    """Recompute the quality flags of the workers in `study`."""
    job.update_progress("Checking the answers", 0, None)
    return f"Workers checked: {len(flags.compute_flags(study).workers):,}."


def add_predictions(
    study: Study, job: Job, batch: str, name: str, condition: ConditionName | None
) -> str:
    """Store the table in the upload `batch` as the predictions of system `name` in `study`.

    `condition` applies to the rows that do not state one.
    """
    from geobaseline import machine_runs

    with uploads.consume_batch(study, batch) as upload:
        if len(upload.files) > 1:
            raise InputError("Upload one table of predictions at a time.")
        job.update_progress("Reading the predictions", 0, None)
        notes: list[str] = []
        machine_runs.add_predictions(study, name, upload.files[0], condition, notes.append)
        job.notes = list(map(upload.format_message, notes[:MAX_STORED_MESSAGES]))
    return "The predictions are kept. Build the report to compare them."


def build_report(
    study: Study, job: Job, only_pack: bool = False, fresh: bool = False, public: bool = False
) -> str:
    """Write and archive the report of `study`. If `only_pack`, archive the existing report.

    `fresh` and `public` are passed to `report`.
    """
    if not only_pack:
        job.update_progress("Reading the study", 0, None)
        from geobaseline.reporting import report

        report(study, fresh=fresh, public=public, progress=job.update_progress)
    output_files.create_report_archive(study, job.update_progress)
    return "The report is ready."


def export_tables(study: Study, job: Job) -> str:
    """Export the tables of `study`, and summarize their row counts."""
    job.update_progress("Writing the tables", 0, None)
    from geobaseline import exporting

    row_counts = exporting.export(study, job.notes.append)
    return "Rows: " + ", ".join(f"{rows:,} {file.stem}" for file, rows in row_counts.items()) + "."


def pay_workers(study: Study, job: Job, as_of: float | None = None, by_hand: bool = False) -> str:
    """Pay the workers of `study`. `as_of` and `by_hand` are passed to `pay`."""
    from geobaseline.payments import execution

    outcome = execution.pay(study, as_of=as_of, by_hand=by_hand, progress=job.update_progress)
    job.problems = outcome.failures[:MAX_STORED_MESSAGES]
    job.notes = outcome.notes[:MAX_STORED_MESSAGES]
    return " ".join(outcome.lines)


TASKS: dict[JobKind, Callable[..., str]] = {
    "import": import_upload,
    "playback": check_playback,
    "flags": compute_flags,
    "predictions": add_predictions,
    "report": build_report,
    "export": export_tables,
    "pay": pay_workers,
}
