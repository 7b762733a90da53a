"""The accounting tables, and the enums of their stored values. A change here needs a migration.

Rows hold plain strings, so compare a column with an enum member by `==`, not `is`.
"""

from enum import StrEnum

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
)

from geobaseline.hits.schema import make_partial_index, make_required_column, metadata

# The predicate of the index `one_reward_a_submission`, as its migration wrote it. A query uses
# the index only if it repeats this text.
PLATFORM_REWARD_PREDICATE = "kind = 'reward' AND recruiter <> 'link'"


class EntryKind(StrEnum):
    """What a ledger entry pays for (`ledger.kind`)."""

    REWARD = "reward"
    BONUS = "bonus"  # The accuracy bonus.
    COMPENSATION = "compensation"
    EXTERNAL = "outside"  # A round's total of payments made on the platform's website.


class EntryState(StrEnum):
    """The state of a ledger entry (`ledger.state`)."""

    RESERVED = "reserved"  # The assignment is claimed but unfinished.
    RELEASED = "released"  # The reservation expired, or nothing was earned.
    UNFUNDED = "unfunded"  # Earned after its release, and not covered by the budget.
    OWED = "owed"
    SENDING = "sending"  # Committed before the platform request, whose outcome is unknown.
    SENT = "sent"  # Accepted by the platform, but not yet in its records.
    PAID = "paid"


class PaymentMethod(StrEnum):
    """The means by which a ledger entry is paid (`ledger.how`)."""

    APPROVAL = "approve"
    BONUS = "bonus"
    PAYOUT_SHEET = "sheet"
    DEFERRED = "wait"  # Not payable yet. It appears in payment plans and is never stored.


account = Table(
    "account",  # A transaction locks this row before it changes the ledger or a capacity.
    metadata,
    Column("id", Integer, primary_key=True),
    make_required_column("key", Text),  # Random. Identifies the study's groups on a platform.
    make_required_column("currency", Text),
    Column("budget", BigInteger),  # NULL means unlimited.
    make_required_column("entered", BigInteger),  # The ledger's total, cached for claims.
    CheckConstraint("id = 1", name="one_account"),
    CheckConstraint("entered >= 0", name="entered_total"),
)

postings = Table(
    "postings",  # A round's prices, and the capacity that its recruiter should offer.
    metadata,
    Column("round_id", ForeignKey("rounds.id"), primary_key=True),
    Column("key", Text, nullable=False, unique=True),  # Identifies the posting on the platform.
    make_required_column("secret", Text),  # The hash input of the completion codes.
    make_required_column("title", Text),
    make_required_column("address", Text),  # The URL to which the platform sends workers.
    make_required_column("reward", Integer),
    make_required_column("bonus", Integer),  # Per accurate answer.
    make_required_column("fee_rate", Integer),  # In parts per million.
    make_required_column("place_cost", BigInteger),  # Maximum cost per assignment, with fees.
    make_required_column("wanted", Integer),  # The target capacity.
    make_required_column("places", Integer),  # The open capacity, all covered by the budget.
    make_required_column("filled", Integer, 0),  # The number of counted rewards in the ledger.
    make_required_column("in_step", Boolean, False),  # Whether the platform is synced.
    make_required_column("remote", JSON),  # The recruiter's `PlatformMetadata`.
    CheckConstraint("filled >= 0", name="filled_places"),
)

visits = Table(
    "visits",  # The submission with which each worker last arrived from a platform.
    metadata,
    Column("worker_id", ForeignKey("workers.id"), primary_key=True),
    make_required_column("round_id", ForeignKey("rounds.id")),
    make_required_column("submission", Text),  # The platform's submission id.
    make_required_column("ticket", Text),  # The submission key.
    make_required_column("arrived_at", Double),
)

ledger = Table(
    "ledger",
    metadata,
    Column("id", Integer, primary_key=True),
    make_required_column("round_id", ForeignKey("rounds.id")),
    # A withdrawal sets these two columns to NULL and keeps the entry.
    Column("worker_id", Integer),
    Column("assignment_id", Integer),
    make_required_column("recruiter", Text),
    # The submission key, or a link worker's completion code. Neither identifies a person.
    Column("ticket", Text),
    make_required_column("kind", Text),  # An `EntryKind`.
    make_required_column("state", Text),  # An `EntryState`.
    make_required_column("cents", BigInteger),
    make_required_column("fee", BigInteger),
    make_required_column("note", Text, ""),
    Column("key", Text, unique=True),  # The idempotency key.
    Column("lapses_at", Double),  # When the reservation expires.
    Column("earned_at", Double),
    Column("hourly", BigInteger),  # On a reward: cents per hour, including the bonus.
    Column("how", Text),  # A `PaymentMethod`.
    Column("via", Text),  # The submission key that a bonus was sent to, or a payout sheet's name.
    Column("sent_at", Double),
    CheckConstraint("kind IN ('reward', 'bonus', 'compensation', 'outside')", name="entry_kind"),
    CheckConstraint(
        "state IN ('reserved', 'released', 'unfunded', 'owed', 'sending', 'sent', 'paid')",
        name="entry_state",
    ),
    CheckConstraint("how IN ('approve', 'bonus', 'sheet')", name="entry_how"),
    CheckConstraint("cents >= 0 AND fee >= 0", name="entry_amounts"),
    Index("one_entry_an_assignment", "assignment_id", "kind", unique=True),
    make_partial_index(
        "one_reward_a_submission", "ticket", where=PLATFORM_REWARD_PREDICATE, unique=True
    ),
    make_partial_index("reservations", "lapses_at", where="state = 'reserved'"),
    make_partial_index("entries_by_way", "via", where="via IS NOT NULL"),
    Index("entries_of_worker", "worker_id"),
    sqlite_autoincrement=True,  # Ids are part of bonus idempotency keys, so none may be reused.
)
