"""The checks of a quote: the platform's settings, fair pay, and sufficient funds."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sqlalchemy import Connection, select

from geobaseline.checklist import Check
from geobaseline.core.formatting import format_count
from geobaseline.hits.accounting.currency import FAIR_HOURLY_CENTS, convert_to_cents, format_amount
from geobaseline.hits.recruiters import get_platform
from geobaseline.hits.recruiters.protocol import RecruiterTerms
from geobaseline.hits.rounds import RoundKind
from geobaseline.hits.schema import rounds
from geobaseline.hits.settings import Rules, Settings
from geobaseline.hits.settings.sections import PaySettings, is_loopback_url

if TYPE_CHECKING:
    from geobaseline.payments.quotes import Quote


def check_platform_settings(settings: Settings, recruiter: str) -> Iterator[Check]:
    """Check that `settings` have the budget and public URL that the platform `recruiter` needs."""
    if settings.pay.budget is None:
        text = "A paid round needs a budget. Set pay.budget, or use `geobaseline budget`."
        yield Check(False, text, blocking=True)
    public_url = settings.server.public_url
    if is_loopback_url(public_url):  # Only a platform on the same machine can reach it.
        is_reachable = is_loopback_url(get_platform(recruiter, settings.pay).service_url)
    else:
        is_reachable = public_url.startswith("https://")
    if not is_reachable:
        text = (
            "A platform's workers need a public HTTPS address. Set server.public_url, which is "
            f"{public_url!r}."
        )
        yield Check(False, text, blocking=True)


def check_same_recruiter(
    connection: Connection, rules: Rules, kind: RoundKind, recruiter: str
) -> Iterator[Check]:
    """Check that a main round under `rules` uses a `recruiter` through which workers qualified."""
    if kind != "main" or not rules.qualification.required:
        return
    recruiter_query = select(rounds.c.recruiter).filter_by(kind="qualification", pilot=False)
    qualification_recruiters = set(connection.scalars(recruiter_query))
    if qualification_recruiters and recruiter not in qualification_recruiters:
        text = (
            f"Workers qualified through {' and '.join(sorted(qualification_recruiters))}, so none "
            f"could work in a round with recruiter {recruiter!r}. Use the same recruiter for both."
        )
        yield Check(False, text, blocking=True)


def check_fair_pay(
    recruiter_name: str, terms: RecruiterTerms, pay: PaySettings, kind: RoundKind
) -> Iterator[Check]:
    """Check the reward in `pay` for a `kind` round against `terms` and the fair hourly pay.

    `recruiter_name` is the recruiter's display name.
    """
    currency, minutes = pay.currency, pay.get_expected_minutes(kind)
    reward_cents = convert_to_cents(pay.get_reward(kind))
    setting = "pay.reward" if kind == "main" else "pay.qualification_reward"
    fair_hourly_cents = FAIR_HOURLY_CENTS.get(currency, 0)
    fair_hourly = format_amount(fair_hourly_cents, currency)
    fair_reward_cents = math.ceil(fair_hourly_cents * minutes / 60)
    advice = f"{format_amount(fair_reward_cents, currency)} would pay {fair_hourly} an hour."
    if terms.currency != currency:
        text = f"{recruiter_name} pays in {terms.currency}, but pay.currency is {currency}."
        yield Check(False, text, blocking=True)
    elif reward_cents < terms.min_reward_cents:
        minimum = f"{format_amount(terms.min_reward_cents, currency)} for {minutes} minutes"
        text = f"{setting} is under {recruiter_name}'s minimum of {minimum}. {advice}"
        yield Check(False, text, blocking=True)
    elif reward_cents < fair_reward_cents:
        yield Check(False, f"{setting} is low for {minutes} minutes. {advice}")
    elif fair_reward_cents:
        yield Check(True, f"The reward pays at least {fair_hourly} an hour.")


def check_funds(round_quote: Quote, recruiter_name: str, terms: RecruiterTerms) -> Iterator[Check]:
    """Check that the account balance in `terms` covers what `round_quote` commits now."""
    if terms.funds_cents is None:
        return
    funds = format_amount(terms.funds_cents, terms.currency)
    text = f"{recruiter_name} accepts the credentials, and has {funds} to spend."
    is_sufficient = terms.funds_cents >= round_quote.cents_now
    yield Check(is_sufficient, text if is_sufficient else f"{text} Add funds there.", blocking=True)


def check_budget(round_quote: Quote, remaining_cents: int | None) -> Iterator[Check]:
    """Check that `remaining_cents` of the budget covers the full cost of `round_quote`."""
    unit_cost = round_quote.price.cost_cents
    if remaining_cents is None or not unit_cost:
        return
    if remaining_cents < round_quote.total_cents:
        covered_count = max(remaining_cents, 0) // unit_cost
        total = format_count(round_quote.total_capacity, "assignment")
        text = f"The budget covers {covered_count:,} of {total}. Raise it."
        yield Check(False, text, blocking=remaining_cents < unit_cost)
    elif round_quote.needs_agreement and remaining_cents < round_quote.total_cents + unit_cost:
        yield Check(
            False,
            "The budget has no margin. The pay of an abandoned assignment stays reserved for a "
            "day, during which a replacement worker would be refused.",
        )
    else:
        yield Check(True, "The budget covers the full cost.")
