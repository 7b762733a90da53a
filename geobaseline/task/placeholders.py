"""The values of the placeholders, such as `{reward}`, that workers' texts may contain."""

from decimal import Decimal
from urllib.parse import urlsplit

from geobaseline.hits.settings import Settings
from geobaseline.hits.worker_state import WorkerState

NO_ROUND = WorkerState("no_work")


def get_placeholder_values(
    settings: Settings, worker_state: WorkerState = NO_ROUND
) -> dict[str, str]:
    """Return the value of each placeholder by name, or "" for one that does not apply.

    Pay and rules come from the round in `worker_state` if it has one, or else from `settings`.
    """
    rules = worker_state.rules or settings.rules
    pay, qualification = rules.pay, rules.qualification
    has_qualification = (
        worker_state.kind == "qualification" if worker_state.kind else qualification.required
    )
    is_graded = has_qualification and not worker_state.pilot

    def format_money(amount: Decimal) -> str:
        return f"{pay.currency} {amount:.2f}" if amount else ""

    placeholder_values = {
        "title": settings.study.title,
        "researcher": settings.study.researcher,
        "contact": settings.study.contact,
        "ethics": settings.study.ethics,
        "tile_host": _get_hostname(settings.map.tiles),
        "geocoder_host": settings.map.geocoder and _get_hostname(settings.map.geocoder_url),
        "reward": format_money(pay.reward),
        "minutes": pay.minutes,
        "bonus": format_money(pay.bonus),
        "bonus_km": f"{pay.bonus_km:g}",
        "hit_items": rules.hits.items,
        "max_per_day": rules.hits.max_per_day,
        "max_per_worker": rules.hits.max_per_worker,
        "test_reward": format_money(pay.qualification_reward) if has_qualification else "",
        "test_minutes": pay.qualification_minutes if has_qualification else "",
        "test_items": qualification.items if is_graded else "",
        "pass_count": qualification.pass_count if is_graded else "",
        "pass_km": f"{qualification.pass_km:g}",
    }
    return {name: str(value).strip() for name, value in placeholder_values.items()}


def _get_hostname(url: str) -> str:
    return (urlsplit(url).hostname or "").removeprefix("{s}.")
