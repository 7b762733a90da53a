"""The study's tables. Invariants are database constraints wherever possible.

Times are Unix seconds from the study's clock. Every change to a table needs a migration.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    CheckConstraint,
    Column,
    ColumnElement,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    literal_column,
    text,
)

metadata = MetaData()


def make_partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    """Create the index `name` on `columns`, for the rows that satisfy the SQL predicate `where`."""
    return Index(
        name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where)
    )


def make_required_column(name: str, column_type: Any, default: object = None) -> Column[Any]:
    """Create a NOT NULL column `name` of `column_type`, with an optional client-side `default`."""
    return Column(name, column_type, nullable=False, default=default)


VALID_COORDINATES = "lat BETWEEN -90 AND 90 AND lon BETWEEN -180 AND 180"

study = Table(
    "study",
    metadata,
    Column("id", Integer, primary_key=True),
    # Stored in the database, so that editing study.toml cannot remove the label.
    make_required_column("simulated", Boolean),
    CheckConstraint("id = 1", name="one_study"),
)

hits = Table("hits", metadata, Column("id", Integer, primary_key=True))

items = Table(
    "items",
    metadata,
    Column("key", Integer, primary_key=True),
    make_required_column("id", Text),  # The researcher's id. It is never sent to a worker.
    make_required_column("role", Text),
    make_required_column("lat", Double),
    make_required_column("lon", Double),
    *(
        make_required_column(name, Text, "")
        for name in ("user", "title", "tags", "description", "home")
    ),
    *(make_required_column(name, Text, "") for name in ("licence", "credit")),
    make_required_column("sound", Text, ""),  # Names of prepared media files.
    make_required_column("picture", Text, ""),
    make_required_column("seconds", Double, 0.0),
    make_required_column("checksum", Text, ""),  # The source file's hash, to detect duplicates.
    make_required_column("withdrawn", Boolean, False),
    make_required_column("priority", Integer, 0),  # Qualification order, highest first.
    Column("hit_id", ForeignKey("hits.id")),
    CheckConstraint(VALID_COORDINATES, name="item_on_earth"),
    CheckConstraint("role IN ('main', 'qualification', 'tutorial', 'training')", name="role"),
    CheckConstraint("hit_id IS NULL OR role = 'main'", name="only_main_items_in_hits"),
    # Training items have a separate id namespace, because both sets are often numbered from 1.
    make_partial_index("one_shown_item_an_id", "id", where="role <> 'training'", unique=True),
    make_partial_index("one_training_item_an_id", "id", where="role = 'training'", unique=True),
    Index("items_of_hit", "hit_id"),
    Index("items_by_role", "role", "withdrawn"),
)

rounds = Table(
    "rounds",
    metadata,
    Column("id", Integer, primary_key=True),
    make_required_column("kind", Text),
    make_required_column("state", Text),
    make_required_column("recruiter", Text),
    make_required_column("cohort", Text),
    make_required_column("pilot", Boolean),  # Tests candidate items; qualifies no worker.
    make_required_column("rules", Text),  # `settings.Rules`, as JSON.
    Column("open_token", Text, unique=True),  # NULL if the round has no open link.
    make_required_column("opened_at", Double),
    Column("closed_at", Double),
    CheckConstraint("kind IN ('qualification', 'main')", name="round_kind"),
    CheckConstraint("state IN ('open', 'paused', 'closed')", name="round_state"),
    make_partial_index("one_running_round_a_kind", "kind", where="state <> 'closed'", unique=True),
)

round_items = Table(
    "round_items",  # The practice, test and reserve items of a qualification round.
    metadata,
    Column("round_id", ForeignKey("rounds.id"), primary_key=True),
    Column("item_key", ForeignKey("items.key"), primary_key=True),
    make_required_column("position", Integer),
    make_required_column("practice", Boolean),
)

consents = Table(
    "consents",
    metadata,
    Column("version", Text, primary_key=True),
    make_required_column("text", Text),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Integer, primary_key=True),
    make_required_column("recruiter", Text),
    Column("name", Text),  # A platform's id for the worker, or the researcher's label.
    Column("token", Text, unique=True),
    make_required_column("joined_at", Double),
    Column("consent_version", ForeignKey("consents.version")),
    Column("consented_at", Double),
    Column("background", JSON(none_as_null=True)),
    Column("tutorial_done_at", Double),
    Column("qualified", Boolean),  # NULL until decided.
    make_required_column("blocked", Boolean, False),
    make_required_column("withdrawn", Boolean, False),
    UniqueConstraint("recruiter", "name", name="one_worker_a_name"),
)

assignments = Table(
    "assignments",
    metadata,
    Column("id", Integer, primary_key=True),
    make_required_column("round_id", ForeignKey("rounds.id")),
    make_required_column("worker_id", ForeignKey("workers.id")),
    Column("hit_id", ForeignKey("hits.id")),  # NULL for the qualification.
    make_required_column("state", Text),
    make_required_column("steps", JSON),  # A list of `steps.Step`.
    make_required_column("position", Integer, 0),  # The index of the current step.
    make_required_column("claimed_at", Double),
    make_required_column("expires_at", Double),
    make_required_column("step_shown_at", Double),
    Column("completed_at", Double),
    Column("finish_order", Integer),  # Rank within the HIT; timestamps can tie or be skewed.
    Column("passed", Boolean),
    Column("comment", Text),  # NULL until the worker submits the comment form.
    Column("help_used", Text),
    Column("exclusion", Text),  # The researcher's reason; NULL unless excluded.
    CheckConstraint("state IN ('open', 'expired', 'complete')", name="assignment_state"),
    CheckConstraint("(state = 'complete') = (completed_at IS NOT NULL)", name="completion_time"),
    UniqueConstraint("hit_id", "worker_id", name="different_workers_a_hit"),
    UniqueConstraint("hit_id", "finish_order", name="no_ties_in_a_hit"),
    make_partial_index(
        "one_open_assignment_a_worker", "worker_id", where="state = 'open'", unique=True
    ),
    make_partial_index(
        "one_qualification_attempt", "worker_id", where="hit_id IS NULL", unique=True
    ),
    make_partial_index("open_leases", "expires_at", where="state = 'open'"),
    Index("assignments_of_worker", "worker_id", "id"),
    sqlite_autoincrement=True,  # Prevents reuse of a withdrawn worker's assignment ids.
)

slots = Table(
    "slots",  # One row for each assignment that a HIT needs.
    metadata,
    Column("id", Integer, primary_key=True),
    make_required_column("hit_id", ForeignKey("hits.id")),
    Column("assignment_id", ForeignKey("assignments.id")),  # NULL while the slot is free.
    make_partial_index(
        "one_slot_an_assignment", "assignment_id", where="assignment_id IS NOT NULL", unique=True
    ),
    make_partial_index("free_slots", "id", where="assignment_id IS NULL"),
    Index("slots_of_hit", "hit_id"),
)

sightings = Table(
    "sightings",  # Exposures. The primary key prevents assigning an item to a worker twice.
    metadata,
    Column("worker_id", ForeignKey("workers.id"), primary_key=True),
    Column("item_key", ForeignKey("items.key"), primary_key=True),
    sqlite_with_rowid=False,
)


def _make_step_columns() -> list[Column[Any]]:
    """Create the columns that `answers` and `incidents` share."""
    return [
        Column("assignment_id", ForeignKey("assignments.id"), primary_key=True),
        Column("step", Integer, primary_key=True),
        make_required_column("item_key", ForeignKey("items.key")),
        make_required_column("condition", Text),
        make_required_column("practice", Boolean),
        make_required_column("received_at", Double),
    ]


answers = Table(
    "answers",  # Triggers reject all updates, and deletes unless the worker has withdrawn.
    metadata,
    *_make_step_columns(),
    make_required_column("lat", Double),
    make_required_column("lon", Double),
    make_required_column("seconds", Double),
    Column("played", Double),  # The fraction of the clip played; NULL if there is no clip.
    make_required_column("same_as_before", Boolean),
    make_required_column("cues", Text),  # Comma-separated.
    make_required_column("searches", JSON),
    CheckConstraint(VALID_COORDINATES, name="answer_on_earth"),
    sqlite_with_rowid=False,
)

incidents = Table("incidents", metadata, *_make_step_columns(), make_required_column("kind", Text))

audit_log = Table(
    "audit_log",
    metadata,
    Column("id", Integer, primary_key=True),
    make_required_column("at", Double),
    make_required_column("action", Text),
    Column("worker_id", ForeignKey("workers.id")),
    make_required_column("subject", Text, ""),
    make_required_column("reason", Text, ""),
)

runs = Table(
    "runs",  # The latest run of each machine system.
    metadata,
    Column("system", Text, primary_key=True),
    make_required_column("uploaded", Boolean),  # External run: `report` never reruns or deletes it.
    make_required_column("fingerprint", Text),  # A hash of the run's inputs.
    Column("preference", Integer),  # The system's index in the latest report, if included.
    make_required_column("inputs", JSON),
    make_required_column("conditions", JSON),
    make_required_column("facts", JSON),
    make_required_column("left_out", Text),
)

predictions = Table(
    "predictions",
    metadata,
    Column("system", ForeignKey("runs.system", ondelete="CASCADE"), primary_key=True),
    Column("condition", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("lat", Double),  # NULL if the system returned no prediction for the query.
    Column("lon", Double),
    Column("radius_km", Double),
    make_required_column("evidence", Text),
    make_required_column("match", Text),
)


def build_id_namespace_filter(training: bool) -> ColumnElement[bool]:
    """Build a filter for one namespace of item ids: training items if `training`, else the rest."""
    role: ColumnElement[str] = literal_column("'training'")  # A literal matches the indexes.
    return items.c.role == role if training else items.c.role != role
