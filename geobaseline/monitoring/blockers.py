"""Detection of the causes that keep the main round from finishing, each with its remedy."""

import math

from sqlalchemy import Connection, Row, func, select

from geobaseline.core.formatting import format_count
from geobaseline.corpus.conditions import CONDITIONS
from geobaseline.hits.accounting.currency import convert_to_cents, format_amount
from geobaseline.hits.recruiters import is_platform
from geobaseline.hits.rounds import get_latest_round, parse_rules
from geobaseline.hits.schema import items
from geobaseline.hits.settings import Rules
from geobaseline.monitoring.availability import WorkerAvailability
from geobaseline.monitoring.status_types import BlockerKind, RoundBlocker
from geobaseline.payments.account import AccountStatus

ORDINALS = {2: "a second", 3: "a third", 4: "a fourth", 5: "a fifth"}


def list_blockers(
    connection: Connection,
    main_round: Row,
    availability: WorkerAvailability,
    account_status: AccountStatus,
) -> list[RoundBlocker]:
    """Return the blockers of `main_round`, given its `availability` and `account_status`."""
    unbatched_query = (
        select(func.count()).select_from(items).filter_by(role="main", withdrawn=False, hit_id=None)
    )
    unbatched_count = connection.execute(unbatched_query).scalar_one()
    if main_round.state == "closed":
        if not (unbatched_count or availability.free_slot_counts):
            return []
        reason = "The main round was closed before every item had its answers."
        remedy = "Launch it again to collect the rest."
        return [_make_blocker("closed", reason, remedy, blocks=False)]
    blockers = []
    if main_round.state == "paused":
        blockers.append(_make_blocker("paused", "The main round is paused.", "Resume it."))
    if unbatched_count:
        items_text = format_count(unbatched_count, "main item")
        pronoun = "it" if unbatched_count == 1 else "them"
        reason = f"{items_text} came after the launch, and no HIT has {pronoun}."
        blockers.append(_make_blocker("new_items", reason, "Add the new items to the round."))
    if availability.free_slot_counts:
        shortages = (
            _find_funding_blocker(main_round, availability, account_status),
            _find_worker_blocker(connection, main_round, availability),
        )
        blockers += filter(None, shortages)
    return blockers


def _make_blocker(
    kind: BlockerKind, reason: str, remedy: str, *, blocks: bool = True
) -> RoundBlocker:
    return RoundBlocker(kind=kind, why=reason, remedy=remedy, blocks=blocks)


def _find_funding_blocker(
    main_round: Row, availability: WorkerAvailability, account_status: AccountStatus
) -> RoundBlocker | None:
    """Return a blocker if the platform capacity or the budget does not cover the free slots."""
    # Capacity that is open on a platform is already funded, so the budget is irrelevant.
    if capacity := account_status["places"].get("main"):
        if capacity["open"] >= capacity["wanted"]:
            return None
        reason = f"Only {capacity['open']:,} of the {capacity['wanted']:,} places are open."
        return _make_blocker("places", reason, "Review the work so far, and extend the round.")
    rules = parse_rules(main_round.rules)
    reward_cents = convert_to_cents(rules.pay.reward)
    # The maximum bonus is reserved while a HIT is in progress.
    max_bonus_cents = convert_to_cents(rules.pay.bonus) * rules.hits.items * len(CONDITIONS)
    required_cents = availability.free_slot_count * reward_cents + max_bonus_cents
    remaining_cents = account_status["left_cents"]
    if remaining_cents is None or remaining_cents >= required_cents:
        return None
    funded_count = max(remaining_cents - max_bonus_cents, 0) // max(reward_cents, 1)
    assignments_text = format_count(availability.free_slot_count, "remaining assignment")
    shortfall_text = format_amount(required_cents - remaining_cents, account_status["currency"])
    reason = f"The budget covers {funded_count:,} of the {assignments_text}."
    return _make_blocker("budget", reason, f"Raise it by at least {shortfall_text}.")


def _find_worker_blocker(
    connection: Connection, main_round: Row, availability: WorkerAvailability
) -> RoundBlocker | None:
    """Return a blocker if the eligible workers cannot fill all free slots now."""
    rules = parse_rules(main_round.rules)
    must_qualify = rules.qualification.required
    free_slot_count = availability.free_slot_count
    missing_counts = availability.count_missing_workers(apply_total_cap=True)
    unfillable_count = free_slot_count - availability.count_fillable_slots()
    new_worker_count = max(
        0, math.ceil(unfillable_count / availability.max_per_worker), *missing_counts.values()
    )
    if not new_worker_count:
        if availability.count_fillable_slots(apply_daily_cap=True):
            return None
        reason = (
            "Everyone who could do the remaining HITs has done "
            f"{availability.max_per_day} in 24 hours."
        )
        return _make_blocker("daily_cap", reason, "Wait, or raise the daily cap.", blocks=False)
    workers_text = f"at least {format_count(new_worker_count, 'more worker')}"
    if not must_qualify and (main_round.open_token or is_platform(main_round.recruiter)):
        reason = f"The remaining HITs need {workers_text}."
        return _make_blocker("workers", reason, "Wait for them to join.", blocks=False)
    remedy = _format_recruitment_remedy(connection, workers_text, must_qualify)
    if reason := _describe_worker_shortage(availability, rules):
        return _make_blocker("workers", reason, remedy)
    fillable_count = free_slot_count - max(unfillable_count, sum(missing_counts.values()))
    reason = (
        f"With the cap of {format_count(availability.max_per_worker, 'HIT')} per worker, eligible "
        f"workers can do at most {fillable_count:,} of the {free_slot_count:,} that are left."
    )
    return _make_blocker("total_cap", reason, f"Raise the cap. Or: {remedy}")


def _describe_worker_shortage(availability: WorkerAvailability, rules: Rules) -> str:
    """Describe the shortage of workers that raising the caps would not fix, or return ""."""
    if not availability.workers:
        subject = "Nobody has qualified" if rules.qualification.required else "No worker has joined"
        return f"{subject} who could do the remaining HITs."
    missing_counts = availability.count_missing_workers(apply_total_cap=False)
    if not missing_counts:
        return ""
    hit_count = len(missing_counts)
    if missing_counts != availability.free_slot_counts:  # Some free slots can still be filled.
        return (
            f"Each HIT needs {rules.hits.workers} different workers, and too few are left "
            f"for {format_count(hit_count, 'HIT')}."
        )
    requirement = "more workers"
    if max(missing_counts.values()) == 1 and rules.hits.workers in ORDINALS:
        requirement = f"{ORDINALS[rules.hits.workers]} worker"
    workers_text = "all qualified workers" if rules.qualification.required else "all workers"
    if hit_count == 1:
        return f"The last HIT needs {requirement}, and {workers_text} have seen it."
    return f"The last {hit_count:,} HITs need {requirement}, and {workers_text} have seen them."


def _format_recruitment_remedy(
    connection: Connection, workers_text: str, must_qualify: bool
) -> str:
    """Describe how to recruit the workers that `workers_text` names."""
    if not must_qualify:
        return f"Invite {workers_text}."
    latest_round = get_latest_round(connection, "qualification")
    state = latest_round.state if latest_round and not latest_round.pilot else None
    if state == "open":
        return f"Have {workers_text} pass the qualification."
    verb = "Resume" if state == "paused" else "Launch"
    return f"{verb} the qualification, and have {workers_text} pass it."
