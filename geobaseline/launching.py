"""Launches rounds, and changes the state, capacity and caps of running ones.

Each change is committed before it is sent to the platform, so that sending can be retried.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from geobaseline.checklist import Check, run_checklist
from geobaseline.core.errors import InputError
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.hits import audit, batching, qualification, rounds
from geobaseline.hits.accounting import budget, ledger, postings
from geobaseline.hits.accounting.currency import format_amount
from geobaseline.hits.audit import AuditAction
from geobaseline.hits.locks import LockName, acquire_lock
from geobaseline.hits.recruiters import LINK_RECRUITER, is_platform
from geobaseline.hits.recruiters.protocol import PlatformError, Posting
from geobaseline.hits.rounds import RoundKind, RoundState
from geobaseline.media_store import publish_media
from geobaseline.payments import quotes, reconciliation
from geobaseline.study import Study


@dataclass(frozen=True)
class LaunchResult:
    """The result of `launch`.

    Attributes:
        round: The new round's id.
        hits: The number of HITs created, which is 0 for a qualification round.
        warnings: The messages of the non-blocking checks that failed.
        capacity: The number of assignments opened on the platform, which is 0 for links.
    """

    round: int
    hits: int
    warnings: list[str]
    capacity: int


def launch(
    study: Study,
    kind: RoundKind,
    *,
    recruiter: str = LINK_RECRUITER,
    places: int | None = None,
    agreed_cents: int | None = None,
    open_link: bool = False,
    pilot: bool = False,
    tutorial: bool | None = None,
    cohort: str = "",
    progress: ProgressCallback = ignore_progress,
) -> LaunchResult:
    """Open a round under the current settings in `study.toml`.

    Args:
        study: The study that launches the round.
        kind: "qualification" or "main".
        recruiter: "link", "prolific" or "mturk".
        places: The target capacity on a platform, with the same default as in `quote`.
        agreed_cents: The maximum amount to commit now: the `cents_now` of the `quote` that you
            accept. A platform requires it.
        open_link: Whether to create one link that anyone can use. It requires the link recruiter.
        pilot: Whether the qualification round tests every candidate item and qualifies nobody.
        tutorial: Overrides `qualification.tutorial` for this round.
        cohort: The name of this round's workers in the report.
        progress: Called with a label, the completed count and the total count.

    Returns:
        The new round's id, its numbers of HITs and opened assignments, and any warnings.

    Raises:
        InputError: If an argument is invalid, a blocking check fails, or the cost exceeds
            `agreed_cents`. If a platform request fails after the round is stored, the message
            names the command that completes the launch.
    """
    if pilot and kind != "qualification":
        raise InputError(f"pilot=True requires kind='qualification', got {kind!r}.")
    if open_link and is_platform(recruiter):
        raise InputError(
            f"open_link=True requires recruiter={LINK_RECRUITER!r}, got {recruiter!r}."
        )
    check_no_running_round(study, kind)
    settings = study.settings
    quote = quotes.quote(study, kind, recruiter, places=places)
    warnings = enforce_checks([*run_checklist(study, kind, pilot=pilot), *quote.checks])
    _check_agreed_cost(study, quote, agreed_cents)
    rules = settings.rules
    if study.settings != settings:
        raise InputError("study.toml changed during the launch. Nothing was opened.")
    if tutorial is not None:
        qualification_settings = rules.qualification.model_copy(update={"tutorial": tutorial})
        rules = rules.model_copy(update={"qualification": qualification_settings})
    publish_media(study, progress)
    with _update_round_and_sync(study, kind) as (connection, now):
        _commit_budget(study, connection, now, quote)
        round_row = rounds.open_round(
            connection,
            now,
            kind,
            rules,
            recruiter=recruiter,
            cohort=cohort,
            pilot=pilot,
            open_link=open_link,
        )
        new_hit_count = 0
        if kind == "qualification":
            qualification.assign_round_items(connection, round_row)
        else:
            batching.delete_unclaimed_hits(connection)
            new_hit_count = batching.create_hits(connection, rules.hits)
        postings.create_posting(
            connection,
            round_row.id,
            settings.server.public_url.rstrip("/"),
            title=settings.study.title,
            reward=quote.price.reward_cents,
            bonus=quote.price.bonus_cents,
            fee_rate=quote.price.fee_rate_ppm,
            place_cost=quote.price.cost_cents,
            wanted=quote.total_capacity if quote.needs_agreement else 0,
            places=quote.capacity_now,
        )
        audit.record_action(connection, now, AuditAction.LAUNCH_ROUND, subject=f"{kind} round")
    return LaunchResult(round_row.id, new_hit_count, warnings, quote.capacity_now)


def check_no_running_round(study: Study, kind: RoundKind) -> None:
    """Raise `InputError` if the latest `kind` round of `study` is running or not synced."""
    with study.database.begin_read() as connection:
        posting = _get_latest_posting(connection, kind)
        if posting and not posting.is_synced and is_platform(posting.recruiter):
            raise InputError(postings.format_resync_advice(posting))
        rounds.check_no_running_round(connection, kind)


def enforce_checks(checks: Sequence[Check]) -> list[str]:
    """Return the messages of the failed `checks`. Raises `InputError` if any of them blocks."""
    failed_checks = [check for check in checks if not check.passed]
    if blocking_messages := [check.text for check in failed_checks if check.blocking]:
        raise InputError("\n".join(blocking_messages))
    return [check.text for check in failed_checks]


def extend(study: Study, kind: RoundKind, places: int | None = None, *, agreed_cents: int) -> int:
    """Increase the capacity of a running round on its platform.

    Args:
        study: The study that runs the round.
        kind: "qualification" or "main".
        places: The number of assignments to add. The default is the number that the round still
            needs. Fewer are opened if the budget does not cover them all.
        agreed_cents: The maximum amount to commit: the `cents_now` of
            `geobaseline.payments.quotes.quote_extension`.

    Returns:
        The number of assignments opened.

    Raises:
        InputError: If no such round is running on a platform, a blocking check fails, the cost
            exceeds `agreed_cents`, or a platform request fails.
    """
    # Quoting under the lock makes a concurrent request see this extension.
    with acquire_lock(study.database, LockName.EXTENDING):
        quote = quotes.quote_extension(study, kind, places)
        enforce_checks(quote.checks)
        _check_agreed_cost(study, quote, agreed_cents)
        with _update_round_and_sync(study, kind) as (connection, now):
            _commit_budget(study, connection, now, quote)
            round_id = rounds.get_running_round(connection, kind).id
            postings.add_capacity(connection, round_id, quote.capacity_now, quote.total_capacity)
            subject = f"{kind} round by {quote.capacity_now}"
            audit.record_action(connection, now, AuditAction.EXTEND_ROUND, subject=subject)
    return quote.capacity_now


def set_round_state(study: Study, kind: RoundKind, state: RoundState) -> None:
    """Set the running `kind` round of `study` to `state`: "paused", "open" or "closed".

    Assignments in progress can still be finished. If the platform did not receive the change, a
    second call with the same `state` sends it again.
    """
    database = study.database
    with _update_round_and_sync(study, kind) as (connection, now):
        posting = _get_latest_posting(connection, kind)
        is_retry = posting and not posting.is_synced and posting.state == state
        if not is_retry:
            rounds.set_round_state(connection, now, kind, state)
            audit.record_action(connection, now, AuditAction(state), subject=f"{kind} round")
    if posting and is_platform(posting.recruiter) and state == "closed":
        with database.begin_read() as connection:
            closed_posting = postings.get_posting(connection, posting.round_id) or posting
        snapshot = reconciliation.SubmissionSnapshot([closed_posting], database.clock())
        if not snapshot.failures:  # Otherwise the next `pay` releases the capacity.
            reconciliation.release_unused_capacity(database, snapshot, closed_posting)


def add_new_items(study: Study, progress: ProgressCallback = ignore_progress) -> int:
    """Add the main items imported since the launch to the running main round of `study`.

    `progress` reports the publication of their media. Returns the number of HITs created.
    """
    publish_media(study, progress)
    with study.database.begin_write() as connection:
        rules = rounds.parse_rules(rounds.get_running_round(connection, "main").rules)
        if new_hit_count := batching.create_hits(connection, rules.hits):
            now = study.database.clock()
            audit.record_action(
                connection, now, AuditAction.ADD_HITS, subject=f"{new_hit_count} HITs"
            )
        return new_hit_count


def change_caps(study: Study, *, max_per_worker: int, max_per_day: int) -> None:
    """Set `max_per_worker` and `max_per_day`, each worker's HIT limits, in the main round."""
    with _update_round_and_sync(study, "main") as (connection, now):
        rounds.change_caps(connection, max_per_worker=max_per_worker, max_per_day=max_per_day)
        subject = f"{max_per_worker} in all, {max_per_day} a day"
        audit.record_action(connection, now, AuditAction.CHANGE_CAPS, subject=subject)


@contextmanager
def _update_round_and_sync(study: Study, kind: RoundKind) -> Iterator[tuple[Connection, float]]:
    """Yield a transaction and the time, then push the latest `kind` round to its recruiter."""
    database = study.database
    with acquire_lock(database, LockName.POSTING):
        with database.begin_write() as connection:
            yield connection, database.clock()
            round_row = rounds.get_latest_round(connection, kind)
            assert round_row is not None
            postings.update_posting(connection, round_row.id, in_step=False)
            posting = postings.get_posting(connection, round_row.id)
        if posting:
            try:
                postings.push_posting(database, posting)
            except PlatformError as error:
                raise type(error)(f"{error}\n{postings.format_resync_advice(posting)}") from None


def _get_latest_posting(connection: Connection, kind: RoundKind) -> Posting | None:
    latest_round = rounds.get_latest_round(connection, kind)
    return postings.get_posting(connection, latest_round.id) if latest_round else None


def _check_agreed_cost(study: Study, quote: quotes.Quote, agreed_cents: int | None) -> None:
    if quote.needs_agreement and (agreed_cents is None or quote.cents_now > agreed_cents):
        cost = format_amount(quote.cents_now, study.settings.pay.currency)
        raise InputError(
            f"This commits {cost}, which has not been agreed to: agreed_cents must be at least "
            f"{quote.cents_now}, got {agreed_cents}. Nothing was opened."
        )


def _commit_budget(study: Study, connection: Connection, now: float, quote: quotes.Quote) -> None:
    """Apply the budget of `study`, and check under the account lock that it covers `quote`."""
    ledger.release_expired_reservations(connection, now)
    balance = budget.apply_budget(connection, study.settings.pay)
    if quote.cents_now and not balance.can_cover(quote.cents_now):
        cost = format_amount(quote.cents_now, study.settings.pay.currency)
        raise InputError(
            f"The budget no longer covers {cost}, because work was claimed after the quote. "
            "Try again."
        )
