"""The lifecycle of rounds. At most one round of each kind is open or paused at a time."""

import functools
from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row, bindparam, insert, select, update

from geobaseline.core.errors import InputError
from geobaseline.hits.recruiters import LINK_RECRUITER
from geobaseline.hits.schema import assignments, rounds
from geobaseline.hits.settings import Rules
from geobaseline.hits.workers import generate_token

RoundKind = Literal["qualification", "main"]
RoundState = Literal["open", "paused", "closed"]

LATEST_ROUND_QUERY = (
    select(rounds).filter_by(kind=bindparam("kind")).order_by(rounds.c.id.desc()).limit(1)
)

# By round kind, the settings that determine the meaning of stored answers.
FROZEN_SETTINGS: dict[RoundKind, tuple[str, ...]] = {
    "qualification": ("qualification.items", "qualification.pass_count", "qualification.pass_km"),
    "main": ("hits.workers", "hits.text", "qualification.required"),
}


@functools.lru_cache(maxsize=32)
def parse_rules(rules_json: str) -> Rules:
    """Parse `rules_json`, a value of `rounds.rules`. Cached, because every request calls it."""
    return Rules.model_validate_json(rules_json)


def get_lease_minutes(round_row: Row[Any]) -> int:
    """Return the lease duration of an assignment in `round_row`."""
    rules = parse_rules(round_row.rules)
    return (rules.hits if round_row.kind == "main" else rules.qualification).lease_minutes


def get_latest_round(connection: Connection, kind: RoundKind) -> Row[Any] | None:
    """Return the most recently launched round of `kind` in any state, or None."""
    if kind not in ("qualification", "main"):
        raise InputError(f"There is no {kind!r} round: kind must be 'qualification' or 'main'.")
    return connection.execute(LATEST_ROUND_QUERY, {"kind": kind}).first()


def get_effective_rules(connection: Connection, planned_rules: Rules) -> Rules:
    """Return the rules of the latest main round, or `planned_rules` if none has been launched."""
    main_round = get_latest_round(connection, "main")
    return parse_rules(main_round.rules) if main_round else planned_rules


def get_running_round(connection: Connection, kind: RoundKind) -> Row[Any]:
    """Return the open or paused round of `kind`, or raise `InputError` if there is none."""
    latest_round = get_latest_round(connection, kind)
    if latest_round is None or latest_round.state == "closed":
        raise InputError(f"No {kind} round is running.")
    return latest_round


def check_no_running_round(connection: Connection, kind: RoundKind) -> None:
    """Raise `InputError` if a round of `kind` is open or paused."""
    latest_round = get_latest_round(connection, kind)
    if latest_round and latest_round.state != "closed":
        raise InputError(
            f"A {kind} round is already {latest_round.state}. Close it to launch another."
        )


def list_all_rounds(connection: Connection) -> Sequence[Row[Any]]:
    """Return all rounds, in launch order."""
    return connection.execute(select(rounds).order_by(rounds.c.id)).all()


def open_round(
    connection: Connection,
    now: float,
    kind: RoundKind,
    rules: Rules,
    *,
    recruiter: str = LINK_RECRUITER,
    cohort: str = "",
    pilot: bool = False,
    open_link: bool = False,
) -> Row[Any]:
    """Insert and return an open round. The caller adds its items.

    Args:
        connection: A write transaction.
        now: The Unix time of the launch.
        kind: The kind of round.
        rules: The rules, of which the round stores a copy.
        recruiter: The name of the recruiter.
        cohort: The round's label in reports. The default describes the round.
        pilot: Whether the round only tests candidate qualification items.
        open_link: Whether to create a link through which anyone can join.

    Raises:
        InputError: A round of `kind` is running, or `rules` changes a frozen setting.
    """
    check_no_running_round(connection, kind)
    check_frozen_settings(connection, rules)
    statement = insert(rounds).values(
        kind=kind,
        state="open",
        recruiter=recruiter,
        cohort=cohort or _get_default_cohort(kind, rules, pilot),
        pilot=pilot,
        rules=rules.model_dump_json(),
        open_token=generate_token() if open_link else None,
        opened_at=now,
    )
    return connection.execute(statement.returning(rounds)).one()


def set_round_state(connection: Connection, now: float, kind: RoundKind, state: RoundState) -> None:
    """Set the running round of `kind` to `state`. A closed round cannot be reopened.

    Workers can finish their current assignments in any state.
    """
    _update_running_round(
        connection, kind, state=state, closed_at=now if state == "closed" else None
    )


def change_caps(connection: Connection, *, max_per_worker: int, max_per_day: int) -> None:
    """Set `max_per_worker` and `max_per_day` in the rules of the running main round."""
    caps = {"max_per_worker": max_per_worker, "max_per_day": max_per_day}
    for name, value in caps.items():
        if value < 1:
            raise InputError(f"{name} must be at least 1, got {value}.")
    rules = parse_rules(get_running_round(connection, "main").rules)
    updated_rules = rules.model_copy(update={"hits": rules.hits.model_copy(update=caps)})
    _update_running_round(connection, "main", rules=updated_rules.model_dump_json())


def check_frozen_settings(connection: Connection, rules: Rules) -> None:
    """Raise `InputError` if `rules` changes a frozen setting of a round that has assignments.

    Pilot rounds do not freeze any settings.
    """
    has_assignments = select(assignments.c.id).where(assignments.c.round_id == rounds.c.id).exists()
    round_query = select(rounds).filter_by(pilot=False).where(has_assignments)
    new_values = rules.model_dump(mode="json")
    for earlier_round in connection.execute(round_query).all():
        stored_values = parse_rules(earlier_round.rules).model_dump(mode="json")
        for name in FROZEN_SETTINGS[earlier_round.kind]:
            section, key = name.split(".")
            stored_value, new_value = stored_values[section][key], new_values[section][key]
            if stored_value != new_value:
                raise InputError(
                    f"study.toml: {name} is {new_value}, but workers have answered with "
                    f"{stored_value}, and the change would alter what their answers mean. "
                    "Change it back, or start a new study."
                )


def _update_running_round(connection: Connection, kind: RoundKind, **values: object) -> None:
    running_round = get_running_round(connection, kind)
    connection.execute(update(rounds).filter_by(id=running_round.id).values(values))


def _get_default_cohort(kind: RoundKind, rules: Rules, pilot: bool) -> str:
    if kind == "main":
        return "main"
    tutorial_label = "with tutorial" if rules.qualification.tutorial else "without tutorial"
    return f"pilot {tutorial_label}" if pilot else tutorial_label
