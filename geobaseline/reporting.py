"""Collects a study's results from its database, and writes its report."""

from collections.abc import Sequence

import pandas as pd
from sqlalchemy import Connection, func, select

from geobaseline.analysis.report import write_report
from geobaseline.analysis.results import Results
from geobaseline.analysis.runs import build_training_set, list_steps
from geobaseline.analysis.summary_types import StudyDesign, Summary
from geobaseline.core.errors import InputError
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.hits.counted_assignments import COUNTED_ASSIGNMENTS
from geobaseline.hits.recruiters import get_capabilities
from geobaseline.hits.rounds import (
    check_frozen_settings,
    get_effective_rules,
    list_all_rounds,
    parse_rules,
)
from geobaseline.hits.schema import assignments, items, workers
from geobaseline.hits.settings import Rules, Settings
from geobaseline.machine_runs import load_stored_runs, update_runs
from geobaseline.output_files import get_report_directory
from geobaseline.records import open_snapshot
from geobaseline.study import Study


def report(
    study: Study,
    *,
    systems: str | Sequence[str] = (),
    fresh: bool = False,
    public: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> Summary:
    """Run the systems on a study's main items, and write the report in its `report/` directory.

    Args:
        study: The study to report on.
        systems: The name of a system, or several names in order of preference. The default is the
            list in `study.toml`, or else all systems. Uploaded predictions are always included.
        fresh: Whether to run every system again. By default, a stored run is reused if nothing
            that it depends on has changed.
        public: Whether to omit comments, exclusion reasons, and media that may not be republished.
        progress: Called with a task's name, its completed count and its total.

    Returns:
        The content of the report's `summary.json`.

    Raises:
        InputError: The study has no main items, a setting or system is invalid, or the report
            cannot be written.
    """
    settings = study.settings
    with open_snapshot(study) as snapshot:
        check_frozen_settings(snapshot.connection, settings.rules)
        rules = get_effective_rules(snapshot.connection, settings.rules)
        queries, training = snapshot.read_items("main"), snapshot.read_items("training")
    if queries.empty:
        raise InputError("The study has no main items to report on. Import some first.")
    training = build_training_set(training, queries)
    update_runs(
        study,
        queries,
        training,
        text=rules.hits.text,
        names=[systems] if isinstance(systems, str) else systems,
        fresh=fresh,
        progress=progress,
    )
    results = _read_results(study, settings, rules, queries, training)
    return write_report(results, get_report_directory(study), public=public, progress=progress)


def _read_results(
    study: Study, settings: Settings, rules: Rules, queries: pd.DataFrame, training: pd.DataFrame
) -> Results:
    """Read the answers and runs of `study` for `queries`, the items that the systems ran on."""
    with open_snapshot(study) as snapshot:
        predictions, systems = load_stored_runs(snapshot)
        answers, incidents = snapshot.read_answers(), snapshot.read_incidents()
        qualification = snapshot.read_qualification_answers().query("finished")
        exclusions = snapshot.read_exclusions()
        design = _read_design(snapshot.connection, rules, is_paid=not study.simulated)
    return Results(
        queries,
        answers[answers["id"].isin(queries["id"])],
        predictions[predictions["id"].isin(queries["id"])],
        systems=systems,
        training=training if len(training) else None,
        qualification=qualification[["id", "worker", "cohort", "error_km", "seconds", "passed"]],
        incidents=incidents[incidents["role"] == "main"].drop(columns="role"),
        exclusions=exclusions,
        steps=list_steps(queries),
        required_answer_count=rules.hits.workers,
        success_km=settings.report.success_km,
        failure_km=settings.report.failure_km,
        design=design,
        recruitment_channels=tuple(
            get_capabilities(name).report_phrase for name in design["recruiters"]
        ),
        title=settings.study.title,
        simulated=study.simulated,
    )


def _read_design(connection: Connection, rules: Rules, *, is_paid: bool) -> StudyDesign:
    """Read what the methods paragraph states, from the rounds that had assignments.

    Pilots are ignored. `rules` are the effective ones, and rewards are stated only if `is_paid`.
    """
    used_round_ids = set(connection.scalars(select(assignments.c.round_id).distinct()))
    used_rounds = [
        round_row
        for round_row in list_all_rounds(connection)
        if round_row.id in used_round_ids and not round_row.pilot
    ]
    main_rounds = [round_row for round_row in used_rounds if round_row.kind == "main"]
    pay_settings = [parse_rules(round_row.rules).pay for round_row in main_rounds if is_paid]
    rewards = [f"{pay.currency} {pay.reward:.2f}" for pay in pay_settings if pay.reward]
    hit_size_query = (
        select(func.count())
        .where(items.c.hit_id.in_(select(assignments.c.hit_id)))
        .group_by(items.c.hit_id)
    )
    withdrawn_count_query = select(func.count()).where(workers.c.withdrawn)
    design: StudyDesign = {
        "text": list(rules.hits.text),
        "recruiters": list(dict.fromkeys(round_row.recruiter for round_row in main_rounds)),
        "items_per_hit": max(connection.scalars(hit_size_query), default=None),
        "reward": " or ".join(dict.fromkeys(rewards)),
        "withdrawn_workers": connection.scalars(withdrawn_count_query).one(),
    }
    if not rules.qualification.required:
        return design
    design["qualified_by_hand"] = _count_manually_qualified_workers(connection)
    if qualification_rounds := [round_row for round_row in used_rounds if round_row.kind != "main"]:
        qualification = parse_rules(qualification_rounds[-1].rules).qualification
        design["qualification_items"] = qualification.items
        design["pass_count"] = qualification.pass_count
        design["pass_km"] = qualification.pass_km
    return design


def _count_manually_qualified_workers(connection: Connection) -> int:
    """Count the workers who have counted answers but never passed the qualification test."""
    passed_ids = select(assignments.c.worker_id).where(assignments.c.passed)
    counted_ids = select(assignments.c.worker_id).where(assignments.c.id.in_(COUNTED_ASSIGNMENTS))
    query = select(func.count()).where(
        workers.c.id.in_(counted_ids), workers.c.id.not_in(passed_ids)
    )
    return connection.scalars(query).one()
