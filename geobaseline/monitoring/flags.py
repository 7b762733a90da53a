"""Workers' accuracy and quality flags. Computing them reads all answers, so they are cached."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from sqlalchemy import func, select

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.hits.audit import AuditAction
from geobaseline.hits.schema import assignments, audit_log
from geobaseline.jobs import JOB_DIRECTORY_NAME
from geobaseline.study import Study

CACHE_INVALIDATING_ACTIONS = (
    AuditAction.FIX_COORDINATES,
    AuditAction.CHANGE_ROLE,
    AuditAction.WITHDRAW_ITEM,
    AuditAction.REINSTATE_ITEM,
)


class WorkerQuality(TypedDict):
    """One worker's answer count, median error and time per answer, and flag names."""

    answers: int
    median_km: float | None
    median_seconds: float | None
    flags: list[str]


@dataclass(frozen=True)
class Flags:
    """The contents of the cache file. The field names are its JSON keys."""

    version: list[int] = field(default_factory=lambda: [0, 0])  # See `_get_data_version`.
    meanings: dict[str, str] = field(default_factory=dict)  # Descriptions by flag name.
    workers: dict[str, WorkerQuality] = field(default_factory=dict)  # By pseudonym.


def load_cached_flags(study: Study) -> Flags:
    """Return the cached flags of `study`, which may be stale; they are empty without a cache."""
    try:
        return Flags(**json.loads(get_flags_path(study).read_bytes()))
    except FileNotFoundError:
        return Flags()


def is_cache_current(study: Study, flags: Flags) -> bool:
    """Return whether `flags` reflects the current answers and items of `study`."""
    return flags.version == _get_data_version(study)


def compute_flags(study: Study) -> Flags:
    """Compute and cache the flags of `study`, from the qualification and main round answers."""
    import pandas as pd  # Imported lazily: the server only reads the cache.

    from geobaseline.analysis.quality import FLAG_DESCRIPTIONS, compute_worker_flags
    from geobaseline.records import open_snapshot

    version = _get_data_version(study)
    with open_snapshot(study) as records:
        items = records.read_items("main", "qualification", "tutorial")
        answers = pd.concat(
            [records.read_answers(), records.read_qualification_answers()], join="inner"
        )
    answers = answers[answers["id"].isin(items["id"])].reset_index(drop=True)
    worker_table = compute_worker_flags(items, answers).set_index("worker")
    worker_table["flags"] = [text.split(",") if text else [] for text in worker_table["flags"]]
    cached_columns = worker_table[["answers", "median_km", "median_seconds", "flags"]]
    flags = Flags(version, FLAG_DESCRIPTIONS, json.loads(cached_columns.to_json(orient="index")))
    with replace_file_atomically(get_flags_path(study)) as temporary_path:
        temporary_path.write_text(json.dumps(vars(flags)))
    return flags


def get_flags_path(study: Study) -> Path:
    """Return the path of the flags cache of `study`."""
    return study.folder / JOB_DIRECTORY_NAME / "worker-flags.json"


def _get_data_version(study: Study) -> list[int]:
    """Return a value that changes with each step taken in `study`, and each relevant item edit."""
    step_count_query = select(func.coalesce(func.sum(assignments.c.position), 0))
    edit_count_query = select(func.count()).where(
        audit_log.c.action.in_(CACHE_INVALIDATING_ACTIONS)
    )
    with study.database.begin_read() as connection:
        step_count = connection.execute(step_count_query).scalar_one()
        edit_count = connection.execute(edit_count_query).scalar_one()
    return [step_count, edit_count if step_count else 0]
