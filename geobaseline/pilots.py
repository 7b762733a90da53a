"""Selection of the qualification items (the Ideal10), based on the answers in pilot rounds."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import bindparam, select, update

from geobaseline.core.errors import InputError
from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.hits import audit
from geobaseline.hits.audit import AuditAction
from geobaseline.hits.qualification import is_passing
from geobaseline.hits.schema import answers, assignments, items, rounds
from geobaseline.hits.settings.sections import QualificationSettings
from geobaseline.study import Study

MIN_ANSWER_COUNT = 3
# Thresholds on the fraction of pilot answers within the pass distance.
MIN_SOLVABLE_RATE = 0.3
MIN_EASY_RATE = 0.9


class Verdict(StrEnum):
    """A candidate's suitability for the qualification, best first. The values are display text."""

    SOLVABLE = "hard but solvable"
    EASY = "easy"
    TOO_FEW_ANSWERS = "too few answers"
    RARELY_SOLVED = "rarely solved"


@dataclass(frozen=True)
class PilotItem:
    """A candidate qualification item, with the statistics of its pilot answers."""

    key: int
    id: str
    in_test: bool  # True if a qualification launched now would show it; else it is a reserve.
    answers: int
    solved: float | None  # The fraction of answers within the pass distance.
    solved_by_cohort: dict[str, float]
    median_km: float | None
    median_seconds: float | None

    @property
    def verdict(self) -> Verdict:
        """The item's suitability for the qualification."""
        if self.solved is None or self.answers < MIN_ANSWER_COUNT:
            return Verdict.TOO_FEW_ANSWERS
        if self.solved < MIN_SOLVABLE_RATE:
            return Verdict.RARELY_SOLVED
        return Verdict.EASY if self.solved >= MIN_EASY_RATE else Verdict.SOLVABLE


@dataclass(frozen=True)
class PassRate:
    """The number of a cohort's workers who would have passed with a given set of items."""

    cohort: str
    workers: int  # Only those who answered every item in the set.
    passed: int


@dataclass(frozen=True)
class PilotResults:
    """The combined results of all pilot rounds."""

    rules: QualificationSettings
    candidates: list[PilotItem]  # In qualification order.
    # By cohort, one dictionary per attempt, which maps item keys to errors in km.
    attempts: dict[str, list[dict[int, float]]]

    def rank_candidates(self) -> list[PilotItem]:
        """Sort the candidates by verdict, then by how close `solved` is to the rate for passing."""
        required_rate = self.rules.pass_count / self.rules.items
        return sorted(
            self.candidates,
            key=lambda candidate: (
                list(Verdict).index(candidate.verdict),
                abs((candidate.solved or 0) - required_rate),
            ),
        )

    def suggest_item_keys(self) -> list[int]:
        """Return the keys of the best candidates, as many as the qualification needs."""
        return [candidate.key for candidate in self.rank_candidates()[: self.rules.items]]

    def compute_pass_rates(self, keys: Collection[int]) -> list[PassRate]:
        """Return each cohort's pass rate for a qualification of the items with `keys`."""
        rates = []
        for cohort, attempts in self.attempts.items():
            complete_attempts = [
                [errors_km[key] for key in keys]
                for errors_km in attempts
                if errors_km.keys() >= set(keys)
            ]
            passed_count = sum(is_passing(errors_km, self.rules) for errors_km in complete_attempts)
            rates.append(PassRate(cohort, len(complete_attempts), passed_count))
        return rates


def get_pilot_results(study: Study) -> PilotResults:
    """Return the qualification items of `study`, with their results in all pilot rounds."""
    rules = study.settings.qualification
    item_query = select(*items.c["key", "id"]).filter_by(role="qualification", withdrawn=False)
    answer_query = (
        select(
            rounds.c.cohort,
            *answers.c["assignment_id", "item_key", "seconds", "lat", "lon"],
            *items.c["lat", "lon"],
        )
        .select_from(rounds.join(assignments).join(answers).join(items))
        .where(rounds.c.pilot, assignments.c.hit_id.is_(None), ~answers.c.practice)
        .order_by(answers.c.assignment_id)
    )
    with study.database.begin_read() as connection:
        item_rows = connection.execute(
            item_query.order_by(items.c.priority.desc(), items.c.key)
        ).all()
        answer_rows = connection.execute(answer_query).all()
    # The last four columns are the coordinates of the answer and of the ground truth.
    coordinate_columns = ([row[index] for row in answer_rows] for index in range(-4, 0))
    errors_km = compute_distance_km(*coordinate_columns).tolist()
    attempts: dict[str, dict[int, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    pilot_answers: dict[int, list[_PilotAnswer]] = defaultdict(list)
    for answer, error_km in zip(answer_rows, errors_km, strict=True):
        attempts[answer.cohort][answer.assignment_id][answer.item_key] = error_km
        pilot_answers[answer.item_key].append(_PilotAnswer(answer.cohort, error_km, answer.seconds))
    candidates = [
        _summarize_candidate(key, item_id, index < rules.items, pilot_answers[key], rules.pass_km)
        for index, (key, item_id) in enumerate(item_rows)
    ]
    return PilotResults(
        rules, candidates, {name: list(values.values()) for name, values in attempts.items()}
    )


def select_qualification_items(study: Study, keys: Collection[int]) -> None:
    """Use the items with `keys` in future qualification rounds, and the others as reserves.

    Raises:
        InputError: `keys` includes an item with another role, or has the wrong length.
    """
    pilot_results, selected_keys = get_pilot_results(study), set(keys)
    if invalid_keys := selected_keys - {candidate.key for candidate in pilot_results.candidates}:
        raise InputError(
            f"Only qualification items can be chosen, got the item keys {sorted(invalid_keys)}."
        )
    if len(selected_keys) != pilot_results.rules.items:
        raise InputError(f"Choose {pilot_results.rules.items} items, not {len(selected_keys)}.")
    ordered_candidates = sorted(
        pilot_results.rank_candidates(), key=lambda candidate: candidate.key not in selected_keys
    )
    with study.database.begin_write() as connection:
        connection.execute(
            update(items).where(items.c.key == bindparam("item")),
            [
                {"item": candidate.key, "priority": len(ordered_candidates) - index}
                for index, candidate in enumerate(ordered_candidates)
            ],
        )
        selected_ids = ", ".join(
            candidate.id for candidate in ordered_candidates[: len(selected_keys)]
        )
        audit.record_action(
            connection,
            study.database.clock(),
            AuditAction.SELECT_QUALIFICATION_ITEMS,
            subject=selected_ids,
        )


@dataclass(frozen=True)
class _PilotAnswer:
    cohort: str
    error_km: float
    seconds: float


def _summarize_candidate(
    key: int, item_id: str, in_test: bool, pilot_answers: Sequence[_PilotAnswer], pass_km: float
) -> PilotItem:
    if not pilot_answers:
        return PilotItem(key, item_id, in_test, 0, None, {}, None, None)
    outcomes_by_cohort = defaultdict(list)
    for pilot_answer in pilot_answers:
        outcomes_by_cohort[pilot_answer.cohort].append(pilot_answer.error_km <= pass_km)
    return PilotItem(
        key,
        item_id,
        in_test,
        answers=len(pilot_answers),
        solved=sum(map(sum, outcomes_by_cohort.values())) / len(pilot_answers),
        solved_by_cohort={
            cohort: statistics.fmean(values) for cohort, values in outcomes_by_cohort.items()
        },
        median_km=statistics.median(pilot_answer.error_km for pilot_answer in pilot_answers),
        median_seconds=statistics.median(pilot_answer.seconds for pilot_answer in pilot_answers),
    )
