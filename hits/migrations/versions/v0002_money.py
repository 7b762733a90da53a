"""The account, postings, visits and the ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "account",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("currency", sa.Text(), nullable=False),
        sa.Column("budget", sa.BigInteger(), nullable=True),
        sa.Column("entered", sa.BigInteger(), nullable=False),
        sa.CheckConstraint("entered >= 0", name="entered_total"),
        sa.CheckConstraint("id = 1", name="one_account"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "postings",
        sa.Column("round_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("reward", sa.Integer(), nullable=False),
        sa.Column("bonus", sa.Integer(), nullable=False),
        sa.Column("fee_rate", sa.Integer(), nullable=False),
        sa.Column("place_cost", sa.BigInteger(), nullable=False),
        sa.Column("wanted", sa.Integer(), nullable=False),
        sa.Column("places", sa.Integer(), nullable=False),
        sa.Column("filled", sa.Integer(), nullable=False),
        sa.Column("in_step", sa.Boolean(), nullable=False),
        sa.Column("remote", sa.JSON(), nullable=False),
        sa.CheckConstraint("filled >= 0", name="filled_places"),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.PrimaryKeyConstraint("round_id"),
        sa.UniqueConstraint("key"),
    )
    op.create_table(
        "visits",
        sa.Column("worker_id", sa.Integer(), nullable=False),
        sa.Column("round_id", sa.Integer(), nullable=False),
        sa.Column("submission", sa.Text(), nullable=False),
        sa.Column("ticket", sa.Text(), nullable=False),
        sa.Column("arrived_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.ForeignKeyConstraint(["worker_id"], ["workers.id"]),
        sa.PrimaryKeyConstraint("worker_id"),
    )
    op.create_table(
        "ledger",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("round_id", sa.Integer(), nullable=False),
        sa.Column("worker_id", sa.Integer(), nullable=True),
        sa.Column("assignment_id", sa.Integer(), nullable=True),
        sa.Column("recruiter", sa.Text(), nullable=False),
        sa.Column("ticket", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("cents", sa.BigInteger(), nullable=False),
        sa.Column("fee", sa.BigInteger(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=True),
        sa.Column("lapses_at", sa.Double(), nullable=True),
        sa.Column("earned_at", sa.Double(), nullable=True),
        sa.Column("hourly", sa.BigInteger(), nullable=True),
        sa.Column("how", sa.Text(), nullable=True),
        sa.Column("via", sa.Text(), nullable=True),
        sa.Column("sent_at", sa.Double(), nullable=True),
        sa.CheckConstraint("how IN ('approve', 'bonus', 'sheet')", name="entry_how"),
        sa.CheckConstraint(
            "kind IN ('reward', 'bonus', 'compensation', 'outside')", name="entry_kind"
        ),
        sa.CheckConstraint(
            "state IN ('reserved', 'released', 'unfunded', 'owed', 'sending', 'sent', 'paid')",
            name="entry_state",
        ),
        sa.CheckConstraint("cents >= 0 AND fee >= 0", name="entry_amounts"),
        sa.ForeignKeyConstraint(["round_id"], ["rounds.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "entries_by_way",
        "ledger",
        ["via"],
        sqlite_where=sa.text("via IS NOT NULL"),
        postgresql_where=sa.text("via IS NOT NULL"),
    )
    op.create_index("entries_of_worker", "ledger", ["worker_id"])
    op.create_index("one_entry_an_assignment", "ledger", ["assignment_id", "kind"], unique=True)
    op.create_index(
        "one_reward_a_submission",
        "ledger",
        ["ticket"],
        unique=True,
        sqlite_where=sa.text("kind = 'reward' AND recruiter <> 'link'"),
        postgresql_where=sa.text("kind = 'reward' AND recruiter <> 'link'"),
    )
    op.create_index(
        "reservations",
        "ledger",
        ["lapses_at"],
        sqlite_where=sa.text("state = 'reserved'"),
        postgresql_where=sa.text("state = 'reserved'"),
    )
