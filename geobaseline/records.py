"""Reads a study's database into data frames, in which workers appear only as pseudonyms."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sqlalchemy import Boolean, ColumnElement, Connection, Double, Select, Table, Text, func, select

from geobaseline.corpus.items import Role
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.hits.counted_assignments import COUNTED_ASSIGNMENTS
from geobaseline.hits.schema import answers, assignments, incidents, items, rounds, workers
from geobaseline.hits.workers import format_pseudonym
from geobaseline.study import Study

COLUMN_DTYPES = {Text: "str", Double: "float", Boolean: "boolean"}
ITEM_COLUMNS = ("id", "lat", "lon", "role", "user", "title", "tags", "description", "home")


@contextmanager
def open_snapshot(study: Study) -> Iterator[StudySnapshot]:
    """Open a read transaction on `study`, which answers that arrive later do not affect."""
    with study.database.begin_read() as connection:
        yield StudySnapshot(connection, study.media_directory)


@dataclass(frozen=True)
class StudySnapshot:
    """A consistent view of a study's database. Create one with `open_snapshot`."""

    connection: Connection
    media_directory: Path

    def read_frame(self, query: Select) -> pd.DataFrame:
        """Return the rows of `query`, with any `worker_id` replaced by the pseudonym `worker`."""
        columns = query.selected_columns
        rows = self.connection.execute(query).all()
        frame = pd.DataFrame(map(tuple, rows), columns=columns.keys())
        dtypes = {
            column.name: COLUMN_DTYPES[type(column.type)]
            for column in columns
            if type(column.type) in COLUMN_DTYPES
        }
        frame = frame.astype(dtypes)
        if "worker_id" in frame:
            worker_ids = frame["worker_id"].unique()
            pseudonyms = {worker_id: format_pseudonym(worker_id) for worker_id in worker_ids}
            frame["worker_id"] = frame["worker_id"].map(pseudonyms).astype("str")
        return frame.rename(columns={"worker_id": "worker"})

    def read_items(self, *roles: Role) -> pd.DataFrame:
        """Read the items with one of `roles`, except withdrawn ones, with full media paths."""
        columns = items.c[(*ITEM_COLUMNS, "licence", "credit", "sound", "picture", "seconds")]
        query = select(*columns).where(items.c.role.in_(roles), ~items.c.withdrawn)
        frame = self.read_frame(query.order_by(items.c.key))
        for path_column in ("sound", "picture"):
            names = frame[path_column]
            frame[path_column] = names.mask(names != "", f"{self.media_directory}/" + names)
        return frame

    def read_answers(self) -> pd.DataFrame:
        """Read the main rounds' answers, counted or not, except those to withdrawn items."""
        query = _select_answers(
            assignments.c.id.in_(COUNTED_ASSIGNMENTS).label("counted"),
            assignments.c.hit_id.label("hit"),
            assignments.c.id.label("assignment"),
            func.coalesce(assignments.c.comment, "").label("comment"),
            func.coalesce(assignments.c.help_used, "").label("help_used"),
        )
        query = query.where(assignments.c.hit_id.is_not(None), ~items.c.withdrawn)
        return self._read_scored_answers(query).astype({"counted": bool})

    def read_qualification_answers(self) -> pd.DataFrame:
        """Read the answers to qualification items.

        `passed` is missing in a pilot, and until the attempt is finished.
        """
        query = _select_answers(
            rounds.c.cohort,
            rounds.c.pilot,
            (assignments.c.state == "complete").label("finished"),
            assignments.c.passed,
            func.coalesce(assignments.c.comment, "").label("comment"),
            func.coalesce(assignments.c.help_used, "").label("help_used"),
        )
        query = query.join(rounds, rounds.c.id == assignments.c.round_id)
        query = query.where(assignments.c.hit_id.is_(None), ~answers.c.practice)
        return self._read_scored_answers(query)

    def read_incidents(self) -> pd.DataFrame:
        """Read `id, worker, condition, kind` and the item's `role` for each incident."""
        query = select(items.c.id, assignments.c.worker_id, *incidents.c["condition", "kind"])
        query = query.add_columns(items.c.role)
        query = query.join_from(incidents, assignments).join(items, _build_item_join(incidents))
        return self.read_frame(query.order_by(incidents.c.assignment_id, incidents.c.step))

    def read_exclusions(self) -> pd.DataFrame:
        """Read `worker, reason, answers`: the number of excluded answers by worker and reason."""
        worker, reason = assignments.c.worker_id, assignments.c.exclusion
        query = select(worker, reason.label("reason"), func.count(answers.c.step).label("answers"))
        query = query.outerjoin_from(assignments, answers).where(reason.is_not(None))
        return self.read_frame(query.group_by(worker, reason).order_by(worker, reason))

    def read_workers(self) -> pd.DataFrame:
        """Read the workers who have consented, with a column for each background question."""
        hit_count = select(func.count(assignments.c.hit_id)).where(
            assignments.c.worker_id == workers.c.id
        )
        completed_count = hit_count.filter_by(state="complete")
        excluded_count = hit_count.where(assignments.c.exclusion.is_not(None))
        query = select(
            workers.c.id.label("worker_id"),
            *workers.c["recruiter", "consent_version", "qualified", "blocked", "background"],
            completed_count.scalar_subquery().label("hits"),
            excluded_count.scalar_subquery().label("excluded"),
        )
        query = query.where(workers.c.consented_at.is_not(None)).order_by(workers.c.id)
        frame = self.read_frame(query)
        backgrounds = [background or {} for background in frame.pop("background")]
        return frame.join(pd.DataFrame(backgrounds, dtype="str").add_prefix("background_"))

    def _read_scored_answers(self, query: Select) -> pd.DataFrame:
        """Run `query`, from `_select_answers`, and replace the ground truth with `error_km`."""
        frame = self.read_frame(query).astype({"same_as_before": bool})
        true_lat, true_lon = frame.pop("true_lat"), frame.pop("true_lon")
        frame["error_km"] = compute_distance_km(true_lat, true_lon, frame["lat"], frame["lon"])
        return frame


def _build_item_join(table: Table) -> ColumnElement[bool]:
    return items.c.key == table.c.item_key


def _select_answers(*extra_columns: ColumnElement) -> Select:
    """Select the answers with their items' ground truth and the `extra_columns`."""
    return (
        select(
            items.c.id,
            assignments.c.worker_id,
            *answers.c["lat", "lon", "condition", "seconds"],
            *extra_columns,
            *answers.c["played", "same_as_before", "cues", "searches", "received_at"],
            items.c.lat.label("true_lat"),
            items.c.lon.label("true_lon"),
        )
        .join_from(answers, assignments)
        .join(items, _build_item_join(answers))
        .order_by(answers.c.assignment_id, answers.c.step)
    )
