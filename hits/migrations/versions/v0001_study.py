"""Items, rounds, workers, assignments, answers and machine runs."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEPT = "Answers are never edited, and only a withdrawal erases them"
WITHDRAWN = """(SELECT withdrawn FROM workers JOIN assignments ON workers.id = worker_id
    WHERE assignments.id = OLD.assignment_id)"""
TRIGGERS = {
    "sqlite": [
        f"""CREATE TRIGGER answers_never_edited BEFORE UPDATE ON answers
            BEGIN SELECT RAISE(ABORT, '{KEPT}'); END""",
        f"""CREATE TRIGGER answers_kept BEFORE DELETE ON answers WHEN NOT {WITHDRAWN}
            BEGIN SELECT RAISE(ABORT, '{KEPT}'); END""",
    ],
    "postgresql": [
        f"""CREATE FUNCTION keep_answers() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF TG_OP = 'DELETE' AND {WITHDRAWN} THEN RETURN OLD; END IF;
            RAISE integrity_constraint_violation USING MESSAGE = '{KEPT}'; END $$""",
        """CREATE TRIGGER answers_kept BEFORE UPDATE OR DELETE ON answers
            FOR EACH ROW EXECUTE FUNCTION keep_answers()""",
    ],
}


def upgrade() -> None:
    op.create_table(
        "consents",
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("version"),
    )
    op.create_table(
        "hits", sa.Column("id", sa.Integer(), nullable=False), sa.PrimaryKeyConstraint("id")
    )
    op.create_table(
        "rounds",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("recruiter", sa.Text(), nullable=False),
        sa.Column("cohort", sa.Text(), nullable=False),
        sa.Column("pilot", sa.Boolean(), nullable=False),
        sa.Column("rules", sa.Text(), nullable=False),
        sa.Column("open_token", sa.Text(), nullable=True),
        sa.Column("opened_at", sa.Double(), nullable=False),
        sa.Column("closed_at", sa.Double(), nullable=True),
        sa.CheckConstraint("kind IN ('qualification', 'main')", name="round_kind"),
        sa.CheckConstraint("state IN ('open', 'paused', 'closed')", name="round_state"),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("open_token"),
    )
    op.create_index(
        "one_running_round_a_kind",
        "rounds",
        ["kind"],
        unique=True,
        sqlite_where=sa.text("state <> 'closed'"),
        postgresql_where=sa.text("state <> 'closed'"),
    )
    op.create_table(
        "runs",
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("uploaded", sa.Boolean(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("preference", sa.Integer(), nullable=True),
        sa.Column("inputs", sa.JSON(), nullable=False),
        sa.Column("conditions", sa.JSON(), nullable=False),
        sa.Column("facts", sa.JSON(), nullable=False),
        sa.Column("left_out", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("system"),
    )
    op.create_table(
        "study",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.CheckConstraint("id = 1", name="one_study"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "items",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("lat", sa.Double(), nullable=False),
        sa.Column("lon", sa.Double(), nullable=False),
        sa.Column("user", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("tags", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("home", sa.Text(), nullable=False),
        sa.Column("licence", sa.Text(), nullable=False),
        sa.Column("credit", sa.Text(), nullable=False),
        sa.Column("sound", sa.Text(), nullable=False),
        sa.Column("picture", sa.Text(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("checksum", sa.Text(), nullable=False),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("hit_id", sa.Integer(), nullable=True),
        sa.CheckConstraint("hit_id IS NULL OR role = 'main'", name="only_main_items_in_hits"),
        sa.CheckConstraint(
            "role IN ('main', 'qualification', 'tutorial', 'training')", name="role"
        ),
        sa.CheckConstraint(
            "lat BETWEEN -90 AND 90 AND lon BETWEEN -180 AND 180", name="item_on_earth"
        ),
        sa.ForeignKeyConstraint(["hit_id"], ["hits.id"]),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("items_by_role", "items", ["role", "withdrawn"])
    op.create_index("items_of_hit", "items", ["hit_id"])
    op.create_index(
        "one_shown_item_an_id",
        "items",
        ["id"],
        unique=True,
        sqlite_where=sa.text("role <> 'training'"),
        postgresql_where=sa.text("role <> 'training'"),
    )
    op.create_index(
        "one_training_item_an_id",
        "items",
        ["id"],
        unique=True,
        sqlite_where=sa.text("role = 'training'"),
        postgresql_where=sa.text("role = 'training'"),
    )
    op.create_table(
        "predictions",
        sa.Column("system", sa.Text(), nullable=False),
        sa.Column("condition", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("lat", sa.Double(), nullable=True),
        sa.Column("lon", sa.Double(), nullable=True),
        sa.Column("radius_km", sa.Double(), nullable=True),
        sa.Column("evidence", sa.Text(), nullable=False),
        sa.Column("match", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["system"], ["runs.system"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("system", "condition", "id"),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("recruiter", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("token", sa.Text(), nullable=True),
        sa.Column("joined_at", sa.Double(), nullable=False),
        sa.Column("consent_version", sa.Text(), nullable=True),
        sa.Column("consented_at", sa.Double(), nullable=True),
        sa.Column("background", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("tutorial_done_at", sa.Double(), nullable=True),
        sa.Column("qualified", sa.Boolean(), nullable=True),
        sa.Column("blocked", sa.Boolean(), nullable=False),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["consent_version"], ["consents.version"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("recruiter", "name", name="one_worker_a_name"),
        sa.UniqueConstraint("token"),
    )
    op.create_table(
        "assignments",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("round_id", sa.Integer(), nullable=False),
        sa.Column("worker_id", sa.Integer(), nullable=False),
        sa.Column("hit_id", sa.Integer(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("steps", sa.JSON(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("claimed_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("step_shown_at", sa.Double(), nullable=False),
        sa.Column("completed_at", sa.Double(), nullable=True),
        sa.Column("finish_order", sa.Integer(), nullable=True),
        sa.Column("passed", sa.Boolean(), nullable=True),
        sa.Column("comment", sa.Text(), nullable=True),
        sa.Column("help_used", sa.Text(), nullable=True),
        sa.Column("exclusion", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "(state = 'complete') = (completed_at IS NOT NULL)", name="completion_time"
        ),
        sa.CheckConstraint("state IN ('open', 'expired', 'complete')", name="assignment_state"),
        sa.ForeignKeyConstraint(["hit_id"], ["hits.id"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.ForeignKeyConstraint(["worker_id"], ["workers.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("hit_id", "finish_order", name="no_ties_in_a_hit"),
        sa.UniqueConstraint("hit_id", "worker_id", name="different_workers_a_hit"),
        sqlite_autoincrement=True,
    )
    op.create_index("assignments_of_worker", "assignments", ["worker_id", "id"])
    op.create_index(
        "one_open_assignment_a_worker",
        "assignments",
        ["worker_id"],
        unique=True,
        sqlite_where=sa.text("state = 'open'"),
        postgresql_where=sa.text("state = 'open'"),
    )
    op.create_index(
        "one_qualification_attempt",
        "assignments",
        ["worker_id"],
        unique=True,
        sqlite_where=sa.text("hit_id IS NULL"),
        postgresql_where=sa.text("hit_id IS NULL"),
    )
    op.create_index(
        "open_leases",
        "assignments",
        ["expires_at"],
        sqlite_where=sa.text("state = 'open'"),
        postgresql_where=sa.text("state = 'open'"),
    )
    op.create_table(
        "audit_log",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("worker_id", sa.Integer(), nullable=True),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["worker_id"], ["workers.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "round_items",
        sa.Column("round_id", sa.Integer(), nullable=False),
        sa.Column("item_key", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("practice", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["item_key"], ["items.key"]),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.PrimaryKeyConstraint("round_id", "item_key"),
    )
    op.create_table(
        "sightings",
        sa.Column("worker_id", sa.Integer(), nullable=False),
        sa.Column("item_key", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["item_key"], ["items.key"]),
        sa.ForeignKeyConstraint(["worker_id"], ["workers.id"]),
        sa.PrimaryKeyConstraint("worker_id", "item_key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "answers",
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("item_key", sa.Integer(), nullable=False),
        sa.Column("condition", sa.Text(), nullable=False),
        sa.Column("practice", sa.Boolean(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("lat", sa.Double(), nullable=False),
        sa.Column("lon", sa.Double(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("played", sa.Double(), nullable=True),
        sa.Column("same_as_before", sa.Boolean(), nullable=False),
        sa.Column("cues", sa.Text(), nullable=False),
        sa.Column("searches", sa.JSON(), nullable=False),
        sa.CheckConstraint(
            "lat BETWEEN -90 AND 90 AND lon BETWEEN -180 AND 180", name="answer_on_earth"
        ),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.ForeignKeyConstraint(["item_key"], ["items.key"]),
        sa.PrimaryKeyConstraint("assignment_id", "step"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "incidents",
        sa.Column("assignment_id", sa.Integer(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("item_key", sa.Integer(), nullable=False),
        sa.Column("condition", sa.Text(), nullable=False),
        sa.Column("practice", sa.Boolean(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.ForeignKeyConstraint(["item_key"], ["items.key"]),
        sa.PrimaryKeyConstraint("assignment_id", "step"),
    )
    op.create_table(
        "slots",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("hit_id", sa.Integer(), nullable=False),
        sa.Column("assignment_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["assignment_id"], ["assignments.id"]),
        sa.ForeignKeyConstraint(["hit_id"], ["hits.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "free_slots",
        "slots",
        ["id"],
        sqlite_where=sa.text("assignment_id IS NULL"),
        postgresql_where=sa.text("assignment_id IS NULL"),
    )
    op.create_index(
        "one_slot_an_assignment",
        "slots",
        ["assignment_id"],
        unique=True,
        sqlite_where=sa.text("assignment_id IS NOT NULL"),
        postgresql_where=sa.text("assignment_id IS NOT NULL"),
    )
    op.create_index("slots_of_hit", "slots", ["hit_id"])
    for statement in TRIGGERS[op.get_bind().dialect.name]:
        op.execute(statement)
