"""The texts that a platform shows to workers. They never identify an item."""

from geobaseline.corpus.conditions import CONDITIONS
from geobaseline.hits.accounting.currency import convert_to_cents, format_amount
from geobaseline.hits.recruiters.protocol import Posting

BONUS_REASONS = {  # By `EntryKind`.
    "reward": "Payment for a task that you finished, but that could not be submitted.",
    "bonus": "A bonus for accurate answers. Thank you!",
    "compensation": "Compensation for your time. Thank you for your patience.",
}
RETURN_REASON = (
    "We have no finished task for this submission. If something broke, please send us a message, "
    "and we will compensate you."
)


def format_title(posting: Posting) -> str:
    """Return the title of `posting`, with a suffix for a qualification round."""
    return posting.title + (" (qualification)" if posting.kind == "qualification" else "")


def format_description(posting: Posting) -> str:
    """Describe the task, duration and bonus of `posting` for prospective workers."""
    rules, pay = posting.rules, posting.rules.pay
    if posting.kind == "main":
        task = (
            f"Mark on a map where up to {rules.hits.items} short videos were recorded: "
            f"{_describe_modality_order()}. "
            f"You may take part up to {rules.hits.max_per_day} times in 24 hours."
        )
        if pay.bonus:
            bonus_amount = format_amount(convert_to_cents(pay.bonus), pay.currency)
            task += f" Each answer within {pay.bonus_km:g} km earns a bonus of {bonus_amount}."
    else:
        task = "Watch short videos, and mark on a map where each was recorded. Take part only once."
        if not posting.pilot:
            task += " Those who do well can take further paid tasks."
    return (
        f"{task} It takes about {pay.get_expected_minutes(posting.kind)} minutes, and you need "
        "sound. Everyone who finishes is paid, however far off their answers are."
    )


def _describe_modality_order() -> str:
    """Name each modality in the order in which the conditions introduce it."""
    modalities = dict.fromkeys(
        modality for condition in CONDITIONS.values() for modality in sorted(condition.inputs)
    )
    return "first from the " + ", then with the ".join(modalities)
