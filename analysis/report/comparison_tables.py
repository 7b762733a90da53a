"""Builds the tables that compare the workers with the systems."""

from collections.abc import Iterator, Mapping

from geobaseline.analysis.accuracy import THRESHOLDS_KM
from geobaseline.analysis.report.columns import (
    COMPETITOR,
    CONDITION,
    SAMPLE_SIZE,
    SCORE_COLUMNS,
    SYSTEM,
)
from geobaseline.analysis.report.formatting import (
    CASE_LABELS,
    GROUND_TRUTH_NOTE,
    INTERVAL_NOTE,
    format_p_value,
    format_percent,
    format_significant,
    get_human_labels,
)
from geobaseline.analysis.report.table import Column, Row, Table
from geobaseline.analysis.summary_types import (
    ConditionSummaries,
    ConditionSummary,
    MachineAccuracy,
    PaperCondition,
    ScoredAccuracy,
    Statistics,
)
from geobaseline.corpus.conditions import ConditionName


def build_comparison_tables(statistics: Statistics) -> Iterator[Table]:
    """Yield the comparison tables of `statistics`.

    The main tables show each condition's first system. If any condition has several systems, each
    also has a variant named `<name>-all` that shows every system.
    """
    conditions = statistics["conditions"]
    max_systems_by_suffix: dict[str, int | None] = {"": 1}
    if any(len(condition["machines"]) > 1 for condition in conditions.values()):
        max_systems_by_suffix["-all"] = None
    for suffix, max_systems in max_systems_by_suffix.items():
        yield _build_accuracy_table(f"accuracy{suffix}", conditions, max_systems)
        yield _build_paired_test_table(f"paired-tests{suffix}", conditions, max_systems)
        yield _build_case_table(f"cases{suffix}", conditions, max_systems)
    yield _build_distance_table(conditions)
    yield _build_team_table(conditions)
    yield _build_paper_table(statistics)


def list_human_accuracies(condition: ConditionSummary) -> list[tuple[str, ScoredAccuracy]]:
    """List the label and accuracy of each human baseline that has answers in `condition`."""
    labels = get_human_labels(condition)
    return [
        (labels[baseline], accuracy)
        for baseline, accuracy in condition["humans"].items()
        if accuracy["n"]
    ]


def _iter_compared_machines(
    conditions: ConditionSummaries, max_systems: int | None
) -> Iterator[tuple[ConditionName, str, MachineAccuracy]]:
    """Yield the first `max_systems` systems of each of the `conditions` that has answers."""
    for name, condition in conditions.items():
        if condition["n"]:
            for system, machine in list(condition["machines"].items())[:max_systems]:
                yield name, system, machine


def _list_accuracy_rows(conditions: ConditionSummaries, max_systems: int | None) -> list[Row]:
    """List the human baselines and the first `max_systems` systems of each of the `conditions`."""
    rows: list[Row] = []
    for name, condition in conditions.items():
        machines = list(condition["machines"].items())[:max_systems]
        rows += [
            {**accuracy, "condition": name, "who": label, "success_km": condition["success_km"]}
            for label, accuracy in [*list_human_accuracies(condition), *machines]
        ]
    return rows


def _build_accuracy_table(
    table_name: str, conditions: ConditionSummaries, max_systems: int | None
) -> Table:
    missing_column = Column("missing", "Missing", format_significant)
    return Table(
        table_name,
        f"Accuracy. {GROUND_TRUTH_NOTE} For the single worker, n counts answers. {INTERVAL_NOTE}",
        [CONDITION, COMPETITOR, SAMPLE_SIZE, missing_column, *SCORE_COLUMNS],
        _list_accuracy_rows(conditions, max_systems),
    )


def _build_distance_table(conditions: ConditionSummaries) -> Table:
    columns = [Column(f"within_{km:g}_km", f"{km:,g} km", format_percent) for km in THRESHOLDS_KM]
    rows = [
        {**row, **{f"within_{km}_km": proportion for km, proportion in row["within_km"].items()}}
        for row in _list_accuracy_rows(conditions, None)
    ]
    return Table(
        "accuracy-by-distance",
        f"The share placed within each distance. {GROUND_TRUTH_NOTE}",
        [CONDITION, COMPETITOR, SAMPLE_SIZE, *columns],
        rows,
    )


def _build_paired_test_table(
    table_name: str, conditions: ConditionSummaries, max_systems: int | None
) -> Table:
    columns = [
        CONDITION,
        SYSTEM,
        Column("against", "Against"),
        SAMPLE_SIZE,
        Column("machine_closer", "Machine closer", format_percent, has_interval=True),
        Column("human_closer", "Human closer", format_percent),
        Column("p", "p", format_p_value),
        Column("p_holm", "p (Holm)", format_p_value),
    ]
    rows: list[Row] = []
    for name, system, machine in _iter_compared_machines(conditions, max_systems):
        labels = get_human_labels(conditions[name])
        rows += [
            {**test, "condition": name, "system": system, "against": labels[baseline]}
            for baseline, test in machine["against"].items()
            if test["n"]
        ]
    caption = f"Who is closer on the same item. p is of a paired sign test. {INTERVAL_NOTE}"
    return Table(table_name, caption, columns, rows)


def _build_case_table(
    table_name: str, conditions: ConditionSummaries, max_systems: int | None
) -> Table:
    columns = [Column(case, label, format_significant) for case, label in CASE_LABELS.items()]
    rows: list[Row] = [
        {"condition": name, "system": system, "n": machine["n"]} | machine["cases"]
        for name, system, machine in _iter_compared_machines(conditions, max_systems)
    ]
    caption = "Items in each case, by the best human answer."
    return Table(table_name, caption, [CONDITION, SYSTEM, SAMPLE_SIZE, *columns], rows)


def _build_team_table(conditions: ConditionSummaries) -> Table:
    rows: list[Row] = []
    for name, condition in conditions.items():
        team, system = condition["team"], condition["primary_system"]
        if not team or not system:
            continue
        accuracies: list[tuple[str, ScoredAccuracy | None]] = [
            ("Consensus alone", condition["humans"]["consensus"]),
            (f"{system} alone", condition["machines"][system]),
            ("Team: cross-validated rule", team["rule"]),
            ("Oracle: consensus or machine", team["oracle"]),
            ("Oracle: any worker or machine", team["oracle_with_best"]),
        ]
        rows += [
            {**accuracy, "condition": name, "who": label, "success_km": condition["success_km"]}
            for label, accuracy in accuracies
            if accuracy
        ]
    selection_column = Column("machine_chosen", "Machine chosen", format_percent)
    return Table(
        "team",
        f"People and machine as a team. Oracles choose with the truth in hand. {INTERVAL_NOTE}",
        [CONDITION, COMPETITOR, *SCORE_COLUMNS, selection_column],
        rows,
    )


def _build_paper_table(statistics: Statistics) -> Table:
    paper, conditions = statistics["paper_2013"], statistics["conditions"]
    study_measures = {
        name: _compute_paper_measures(machine, machine["n"])
        for name, system, machine in _iter_compared_machines(conditions, 1)
        if system == conditions[name]["primary_system"]
    }
    rows: list[Row] = [
        {
            "condition": name,
            "measure": measure,
            "study": study_measures.get(name, {}).get(measure),
            "paper": proportion,
        }
        for name, paper_condition in paper["conditions"].items()
        for measure, proportion in _compute_paper_measures(paper_condition, paper["n"]).items()
        if proportion is not None and name in conditions
    ]
    qualification = statistics["qualification"]
    pass_rate = qualification["pass_rate"] if qualification else None
    rows.append({"measure": "Qualified", "study": pass_rate, "paper": paper["pass_rate"]})
    columns = [
        CONDITION,
        Column("measure", "Measure"),
        Column("study", "This study", format_percent),
        Column("paper", "2013 paper (other videos)", format_percent),
    ]
    caption = (
        "Beside Choi et al. (2013), whose figures come from other videos, workers and systems. "
        "They chose the best of 3, and counted the machine's successes from sound at 100 km."
    )
    return Table("paper-2013", caption, columns, rows)


def _compute_paper_measures(
    machine: MachineAccuracy | PaperCondition, item_count: int
) -> Mapping[str, float | None]:
    """Return the paper's measures for `machine`, by label, as proportions of `item_count`."""
    return {
        "Machine closer than the best human": machine["beats_best"],
        "Machine closer than the second best": machine.get("beats_second_best"),
        **{CASE_LABELS[case]: count / item_count for case, count in machine["cases"].items()},
    }
