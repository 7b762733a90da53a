"""Reads predictions that were made outside a study, for `compare` and `add_predictions`."""

from collections.abc import Collection

import pandas as pd

from geobaseline.analysis.results import NO_INPUTS, SystemMetadata
from geobaseline.core.errors import InputError
from geobaseline.core.formatting import format_list
from geobaseline.core.messages import Problem
from geobaseline.core.progress import NotifyCallback, ignore_notification
from geobaseline.corpus.conditions import DEFAULT_CONDITION, ConditionName
from geobaseline.corpus.tables import (
    Table,
    TableSource,
    check_ids,
    get_source_name,
    read_predictions,
)

# The `system` values that `locate` and a study's export write for the chance baselines.
BASELINE_SYSTEMS = ("prior", "random")


def read_external_runs(
    name: str,
    source: TableSource,
    valid_ids: Collection[str],
    answered_conditions: Collection[ConditionName],
    condition: ConditionName | None = None,
    notify: NotifyCallback = ignore_notification,
) -> tuple[pd.DataFrame, list[SystemMetadata]]:
    """Read a table of predictions by one or more systems.

    Args:
        name: The name for a table's only system. If the table has several systems, `name` selects
            one of them, or else all keep the names in their `system` column.
        source: The table.
        valid_ids: The ids of the items.
        answered_conditions: The conditions that workers answer under.
        condition: The condition of rows that state none. It is required if there are several
            `answered_conditions`, and otherwise defaults to the only one.
        notify: Called with each note on how the table was read.

    Returns:
        The predictions as `Results` takes them, and the metadata of each system.

    Raises:
        InputError: The table is invalid, has an unknown or repeated id, or needs a `condition`.
    """
    path = get_source_name(source)
    rows = read_predictions(source, keep_missing=True).require_valid_rows(path, notify)
    if (rows["system"] == name).any():
        rows = rows[rows["system"] == name]
    has_several_systems = rows["system"].nunique() > 1
    rows = rows.assign(
        baseline=rows["system"].isin(BASELINE_SYSTEMS),
        system=rows["system"].replace("", name) if has_several_systems else name,
    )

    lacks_condition = rows.empty or not rows["condition"].all()
    if lacks_condition and condition is None and len(answered_conditions) > 1:
        raise InputError(
            t"{path} does not state which condition it is for, and the answers cover "
            t"{format_list(answered_conditions)}. Add a `condition` column, or give --condition."
        )
    default_condition = condition or next(iter(answered_conditions), DEFAULT_CONDITION.name)
    rows["condition"] = rows["condition"].replace("", default_condition)

    duplicate_ids = rows["id"][rows.duplicated(["id", "system", "condition"])]
    problems = [
        Problem(path, f"a second prediction for the id {item_id!r}", row_number)
        for row_number, item_id in duplicate_ids.items()
    ]
    Table(rows, problems + check_ids(rows, valid_ids, path)).strict()
    systems = [
        SystemMetadata(
            system,
            inputs=NO_INPUTS if run["baseline"].all() else (),
            conditions=tuple(run["condition"].unique()),
        )
        for system, run in rows.groupby("system", sort=False)
    ]
    return rows, systems or [SystemMetadata(name, conditions=(default_condition,))]
