"""Computes the cost of launching or extending a round. This module only reads."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Select, func, select

from geobaseline.checklist import Check
from geobaseline.core.errors import InputError
from geobaseline.core.formatting import format_count
from geobaseline.corpus.conditions import CONDITIONS
from geobaseline.hits.accounting import budget, ledger, postings
from geobaseline.hits.accounting.currency import add_fee, convert_to_cents, format_amount
from geobaseline.hits.accounting.schema import EntryKind, PaymentMethod
from geobaseline.hits.accounting.schema import ledger as entries
from geobaseline.hits.claims import FREE_SLOTS_QUERY
from geobaseline.hits.recruiters import LINK_RECRUITER, get_capabilities, get_recruiter, is_platform
from geobaseline.hits.rounds import RoundKind, get_running_round
from geobaseline.hits.schema import assignments, items, slots
from geobaseline.hits.settings import Rules
from geobaseline.hits.settings.sections import PaySettings
from geobaseline.payments import quote_checks
from geobaseline.study import Study

FIRST_LAUNCH_CAPACITY = 3
MAX_CAPACITY = 1_000_000


@dataclass(frozen=True)
class Price:
    """The price of one assignment."""

    reward_cents: int = 0
    bonus_cents: int = 0  # Per accurate answer.
    answer_count: int = 0
    fee_rate_ppm: int = 0

    @property
    def max_bonus_cents(self) -> int:
        """The bonus if every answer is accurate."""
        return self.bonus_cents * self.answer_count

    @property
    def cost_cents(self) -> int:
        """The maximum cost: the reward, the maximum bonus and their fees."""
        rate_ppm = self.fee_rate_ppm
        return add_fee(self.reward_cents, rate_ppm) + add_fee(self.max_bonus_cents, rate_ppm)


@dataclass
class Quote:
    """The cost of launching or extending a round, and the checks on it.

    Attributes:
        needs_agreement: Whether the operation commits money, and so requires `agreed_cents`.
        price: The price of one assignment.
        total_capacity: The number of assignments that are eventually needed.
        capacity_now: The number that would be opened on the platform now. It is 0 for links, whose
            cost is checked against the budget at each claim.
        lines: The quote as (label, text) pairs for display.
        checks: The results of the checks on the settings, the pay and the funds.
    """

    needs_agreement: bool
    price: Price = Price()
    total_capacity: int = 0
    capacity_now: int = 0
    lines: list[tuple[str, str]] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)

    @property
    def cents_now(self) -> int:
        """The maximum cost of `capacity_now`. Pass it as `agreed_cents` to accept the quote."""
        return self.capacity_now * self.price.cost_cents

    @property
    def total_cents(self) -> int:
        """The maximum cost of `total_capacity`."""
        return self.total_capacity * self.price.cost_cents

    @property
    def blocked(self) -> bool:
        """Whether a blocking check has failed."""
        return any(check.blocking and not check.passed for check in self.checks)


def quote(
    study: Study, kind: RoundKind, recruiter: str = LINK_RECRUITER, *, places: int | None = None
) -> Quote:
    """Return the cost of launching a round under the current settings in `study.toml`.

    Args:
        study: The study that would launch the round.
        kind: "qualification" or "main".
        recruiter: "link", "prolific" or "mturk".
        places: The target capacity on a platform. The default is `pay.qualification_places` for a
            qualification round, and the number of assignments needed for a main round.

    Returns:
        The quote. Invalid settings and failed platform requests appear as its blocking checks.

    Raises:
        InputError: If `recruiter` is unknown, or `places` is out of range or used with links.
    """
    settings, capabilities = study.settings, get_capabilities(recruiter)
    on_platform = capabilities.is_platform
    if study.simulated:
        text = "A simulated study pays nothing, and uses links."
        return Quote(needs_agreement=False, checks=[Check(not on_platform, text, blocking=True)])
    if places is not None and not on_platform:
        raise InputError(
            f"places={places} requires a platform, got recruiter {recruiter!r}. With links, you "
            "can invite any number of workers."
        )
    _validate_capacity(places)
    checks = list(quote_checks.check_platform_settings(settings, recruiter)) if on_platform else []
    if capabilities.launch_warning:
        checks.append(Check(False, capabilities.launch_warning))
    with study.database.begin_read() as connection:
        total_capacity = places or _compute_launch_capacity(connection, settings.rules, kind)
        earlier_postings = postings.read_postings(connection, postings.PLATFORM_POSTINGS_QUERY)
        checks += quote_checks.check_same_recruiter(connection, settings.rules, kind, recruiter)
    round_quote = Quote(on_platform, total_capacity=total_capacity, checks=checks)
    if round_quote.blocked:
        return round_quote
    is_first_launch = on_platform and not any(
        posting.recruiter == recruiter and posting.metadata for posting in earlier_postings
    )
    max_capacity = total_capacity if on_platform else 0
    if is_first_launch:
        max_capacity = min(max_capacity, FIRST_LAUNCH_CAPACITY)
    _fill_in_quote(round_quote, study, settings.rules, kind, recruiter, max_capacity)
    if is_first_launch and round_quote.capacity_now < total_capacity:
        advice = (
            f"The first launch on {capabilities.display_name} opens few places, so that a mistake "
            "is cheap. Look at their work, then extend the round."
        )
        round_quote.lines.append(("Afterwards", advice))
    return round_quote


def quote_extension(study: Study, kind: RoundKind, places: int | None = None) -> Quote:
    """Return the cost of adding `places` to the capacity of the running `kind` round of `study`.

    The round's own prices apply. By default, `places` is the capacity that the round still needs.

    Raises:
        InputError: If no such round is running on a platform, or there is nothing to add.
    """
    with study.database.begin_read() as connection:
        round_row = get_running_round(connection, kind)
        posting = postings.get_posting(connection, round_row.id)
        if posting is None or not is_platform(round_row.recruiter):
            raise InputError(
                f"The {kind} round uses links, so it has no places to extend. "
                "`geobaseline links` creates more links."
            )
        required_capacity = posting.target_capacity
        if kind == "main":
            required_capacity = _compute_required_capacity(connection, round_row.id)
    _validate_capacity(places)
    added_capacity = places or required_capacity - posting.capacity
    if added_capacity <= 0:
        raise InputError(
            f"The {kind} round already has the {required_capacity:,} places that it needs. "
            "Specify how many more to open."
        )
    round_quote = Quote(needs_agreement=True, total_capacity=added_capacity)
    if kind == "main" and posting.capacity + added_capacity > required_capacity:
        round_quote.checks.append(Check(False, "That is more places than there is work for."))
    _fill_in_quote(
        round_quote,
        study,
        posting.rules,
        kind,
        round_row.recruiter,
        added_capacity,
        posting.fee_rate_ppm,
    )
    return round_quote


def _validate_capacity(places: int | None) -> None:
    if places is not None and not 0 < places <= MAX_CAPACITY:
        raise InputError(f"places must be from 1 to {MAX_CAPACITY:,}, got {places}.")


def _compute_launch_capacity(connection: Connection, rules: Rules, kind: RoundKind) -> int:
    """Return the number of assignments that a new `kind` round needs under `rules`."""
    if kind == "qualification":
        return rules.pay.qualification_places
    started_hit_ids = select(assignments.c.hit_id).where(assignments.c.hit_id.is_not(None))
    unstarted_items_query = (
        select(items.c.key)
        .filter_by(role="main", withdrawn=False)
        .where(items.c.hit_id.is_(None) | items.c.hit_id.not_in(started_hit_ids))
    )
    new_hit_count = math.ceil(_count_rows(connection, unstarted_items_query) / rules.hits.items)
    free_slots_query = FREE_SLOTS_QUERY.where(slots.c.hit_id.in_(started_hit_ids))
    return new_hit_count * rules.hits.workers + _count_rows(connection, free_slots_query)


def _compute_required_capacity(connection: Connection, round_id: int) -> int:
    """Return the capacity that the main round `round_id` has used, is using, and still needs."""
    # A reward that is paid as a bonus or on a payout sheet uses none of the platform's capacity.
    used_query = (
        select(entries.c.id)
        .filter_by(round_id=round_id, kind=EntryKind.REWARD)
        .where(entries.c.state.not_in(ledger.UNEARNED_STATES))
        .where(entries.c.how.is_(None) | (entries.c.how == PaymentMethod.APPROVAL))
    )
    open_query = select(assignments.c.id).filter_by(round_id=round_id, state="open")
    queries = (used_query, open_query, FREE_SLOTS_QUERY)
    return sum(_count_rows(connection, query) for query in queries)


def _count_rows(connection: Connection, query: Select[Any]) -> int:
    return connection.execute(select(func.count()).select_from(query.subquery())).scalar_one()


def _fill_in_quote(
    round_quote: Quote,
    study: Study,
    rules: Rules,
    kind: RoundKind,
    recruiter: str,
    max_capacity: int,
    fee_rate_ppm: int | None = None,
) -> None:
    """Set the price, `capacity_now`, lines and checks of `round_quote`.

    `capacity_now` is the part of `max_capacity` that the budget covers. `fee_rate_ppm` overrides
    the current rate of `recruiter`.
    """
    pay = rules.pay
    try:
        with study.database.begin_read() as connection:
            remaining_cents = budget.preview_balance(connection, study.settings.pay).remaining_cents
        terms = get_recruiter(recruiter, pay).fetch_terms(pay.get_expected_minutes(kind))
    except InputError as error:
        round_quote.checks.append(Check(False, str(error), blocking=True))
        return
    round_quote.price = Price(
        reward_cents=convert_to_cents(pay.get_reward(kind)),
        bonus_cents=convert_to_cents(pay.bonus) if kind == "main" else 0,
        answer_count=rules.hits.items * len(CONDITIONS),
        fee_rate_ppm=terms.fee_rate_ppm if fee_rate_ppm is None else fee_rate_ppm,
    )
    round_quote.capacity_now = max_capacity
    if remaining_cents is not None:
        affordable_count = max(remaining_cents, 0) // max(round_quote.price.cost_cents, 1)
        round_quote.capacity_now = min(max_capacity, affordable_count)
    recruiter_name = get_capabilities(recruiter).display_name
    round_quote.lines += _format_quote_lines(round_quote, pay, kind, remaining_cents)
    round_quote.checks += quote_checks.check_fair_pay(recruiter_name, terms, pay, kind)
    round_quote.checks += quote_checks.check_funds(round_quote, recruiter_name, terms)
    round_quote.checks += quote_checks.check_budget(round_quote, remaining_cents)


def _format_quote_lines(
    round_quote: Quote, pay: PaySettings, kind: RoundKind, remaining_cents: int | None
) -> Iterator[tuple[str, str]]:
    def format_cents(cents: int) -> str:
        return format_amount(cents, pay.currency)

    price, minutes = round_quote.price, pay.get_expected_minutes(kind)
    reward = format_cents(price.reward_cents)
    hourly_reward = format_cents(price.reward_cents * 60 // minutes)
    yield "Reward", f"{reward} for about {minutes} minutes: {hourly_reward} an hour"
    if price.bonus_cents:
        bonus = f"{format_cents(price.bonus_cents)} for each answer within {pay.bonus_km:g} km"
        yield "Bonus", f"{bonus}, so at most {format_cents(price.max_bonus_cents)}"
    if price.fee_rate_ppm:
        fee_cents = price.cost_cents - price.reward_cents - price.max_bonus_cents
        yield "Fees", f"{price.fee_rate_ppm / 10_000:.1f}%, or {format_cents(fee_cents)} each"
    total_capacity = format_count(round_quote.total_capacity, "assignment")
    yield "Full cost", f"{format_cents(round_quote.total_cents)} for {total_capacity}"
    if round_quote.needs_agreement:
        capacity_now = format_count(round_quote.capacity_now, "place")
        yield "Opens now", f"{capacity_now}, for {format_cents(round_quote.cents_now)}"
    if remaining_cents is not None:
        yield "Budget", f"{format_cents(remaining_cents)} is left before this"
