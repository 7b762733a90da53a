"""Readers for the three kinds of table: items, answers and predictions."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from geobaseline.core.messages import Message
from geobaseline.corpus.conditions import DEFAULT_CONDITION
from geobaseline.corpus.tables import flickr, ids, mturk, placing_task, values
from geobaseline.corpus.tables.builder import TableBuilder
from geobaseline.corpus.tables.columns import ANSWER_SCHEMA, ITEM_SCHEMA, PREDICTION_SCHEMA
from geobaseline.corpus.tables.coordinate_columns import convert_coordinates, detect_decimal_mark
from geobaseline.corpus.tables.dataframes import TableSource
from geobaseline.corpus.tables.formats import read_source
from geobaseline.corpus.tables.paths import resolve_paths
from geobaseline.corpus.tables.table import Table

ITEM_TEXT_COLUMNS = ("file", "user", "title", "tags", "description", "home", "licence", "credit")
ANSWER_NUMERIC_COLUMNS = ("played", "answers_wanted", "success_km", "failure_km")
ANSWER_OPTIONAL_COLUMNS = (
    *ANSWER_NUMERIC_COLUMNS,
    "same_as_before",
    "cues",
    "comment",
    "simulated",
)


def read_items(
    source: TableSource, *, positions: bool = True, positions_from: Path | str | None = None
) -> Table:
    """Read a table of items, ground truth or queries.

    Args:
        source: A file in any supported format, or a data frame.
        positions: Whether to read coordinates. Pass False for queries, whose `lat` and `lon` are
            then neither validated nor returned.
        positions_from: A second table that has the coordinates for each id, as in the 2013 Placing
            Task.

    Returns:
        A table with the columns `id`, `lat`, `lon`, `file`, `user`, `title`, `tags`, `description`,
        `home`, `licence` and `credit`, and `role` if the source has it. Paths in `file` are
        absolute, and missing text is "".

    Raises:
        InputError: If the source cannot be read, lacks a required column, or has swapped axes.
    """
    builder = read_source(source, ITEM_SCHEMA)
    path, frame = builder.path, builder.frame
    ids.require_ids(builder)
    if "spaced_tags" in frame:
        _convert_placing_2013_columns(builder)
        if positions and not positions_from and "lat" not in frame:
            positions_from = placing_task.find_latlng_file(path)
    coordinate_table = read_items(positions_from) if positions and positions_from else None
    if coordinate_table and positions_from:
        coordinates = coordinate_table.frame.set_index("id")[["lat", "lon"]].reindex(frame["id"])
        frame["lat"], frame["lon"] = coordinates["lat"].to_numpy(), coordinates["lon"].to_numpy()
        builder.problems += coordinate_table.problems
        builder.notes.append(Message(t"{path}: coordinates were read from {Path(positions_from)}."))
    if positions:
        convert_coordinates(builder, skip_order_check=coordinate_table is not None)
    ids.reject_duplicates(builder, ["id"])
    if "file" in frame:
        frame["file"] = resolve_paths(frame["file"], path.absolute().parent)
    return builder.build_table(
        [
            "id",
            *(("lat", "lon") if positions else ()),
            *ITEM_TEXT_COLUMNS,
            *_filter_present_columns(builder, ["role"]),
        ]
    )


def read_answers(source: TableSource) -> Table:
    """Read a table of workers' answers, or MTurk batch results.

    Args:
        source: A file in any supported format, or a data frame.

    Returns:
        A table with the columns `id`, `worker`, `lat`, `lon`, `condition`, `seconds` and `counted`,
        and those of `ANSWER_OPTIONAL_COLUMNS` that the source has.

    Raises:
        InputError: If the source cannot be read, lacks a required column, or has swapped axes.
    """
    builder = read_source(source, ANSWER_SCHEMA)
    is_batch = mturk.is_batch(builder)
    if is_batch:
        mturk.unpack_batch(builder)
    frame = builder.frame
    if "worker" not in frame:
        raise builder.make_missing_column_error("worker")
    optional_columns = _filter_present_columns(builder, ANSWER_OPTIONAL_COLUMNS)
    _convert_estimates(
        builder,
        default_condition=DEFAULT_CONDITION.name,
        numeric_columns=["seconds", *_filter_present_columns(builder, ANSWER_NUMERIC_COLUMNS)],
    )
    builder.reject_rows(frame["worker"] == "", lambda _: "it names no worker")
    frame["counted"] = values.parse_booleans(builder, "counted", default=True)
    if "same_as_before" in frame:
        frame["same_as_before"] = values.parse_booleans(builder, "same_as_before", default=False)
    key = ["id", "worker", "condition"]
    if not is_batch:
        ids.reject_duplicates(builder, key, row_mask=frame["counted"])
    elif duplicate_indexes := list(ids.find_duplicates(builder, key, row_mask=frame["counted"])):
        # MTurk can show a worker the same item in two HITs, so a duplicate is not an error.
        frame["counted"] &= ~np.isin(np.arange(len(frame)), duplicate_indexes)
        count = len(duplicate_indexes)
        note = t"{builder.path}: second answers by one worker, not counted: {count:,}."
        builder.notes.append(Message(note))
    return builder.build_table(
        ["id", "worker", "lat", "lon", "condition", "seconds", "counted", *optional_columns]
    )


def read_predictions(source: TableSource, *, keep_missing: bool = False) -> Table:
    """Read a table of systems' predictions.

    Args:
        source: A file in any supported format, or a data frame.
        keep_missing: Whether to keep rows without coordinates, with NaN for `lat` and `lon`. Such
            missing predictions are counted in `without_position` either way.

    Returns:
        A table with the columns `id`, `lat`, `lon`, `condition`, `system`, `radius_km`, `evidence`
        and `match`, and `simulated` if the source has it.

    Raises:
        InputError: If the source cannot be read, lacks a required column, or has swapped axes.
    """
    builder = read_source(source, PREDICTION_SCHEMA)
    _convert_estimates(
        builder, default_condition="", numeric_columns=["radius_km"], keep_missing=keep_missing
    )
    builder.frame["system"] = builder.get_column("system")
    ids.reject_duplicates(builder, ["id", "system", "condition"])
    names = ["id", "lat", "lon", "condition", "system", "radius_km", "evidence", "match"]
    return builder.build_table([*names, *_filter_present_columns(builder, ["simulated"])])


def _filter_present_columns(builder: TableBuilder, names: Iterable[str]) -> list[str]:
    """Return the column `names` that `builder` has."""
    return [name for name in names if name in builder.frame]


def _convert_estimates(
    builder: TableBuilder,
    default_condition: str,
    numeric_columns: list[str],
    keep_missing: bool = False,
) -> None:
    """Parse the columns of `builder` that answers and predictions share, and `numeric_columns`."""
    ids.require_ids(builder)
    decimal_mark = detect_decimal_mark(builder)
    convert_coordinates(builder, keep_missing=keep_missing)
    builder.frame["condition"] = values.parse_conditions(builder, default_condition)
    for name in numeric_columns:
        builder.frame[name] = values.parse_quantities(builder, name, decimal_mark)
    if "simulated" in builder.frame:
        builder.frame["simulated"] = values.parse_booleans(builder, "simulated", default=False)


def _convert_placing_2013_columns(builder: TableBuilder) -> None:
    """Derive `tags`, `licence` and `credit` in `builder` from 2013 Placing Task metadata."""
    frame = builder.frame
    frame["tags"] = frame.pop("spaced_tags").str.replace(r"[ ,]+", ",", regex=True)
    codes = builder.get_column("flickr_licence")
    frame["licence"] = codes.replace(
        {code: flickr.get_licence_name(code) for code in codes.unique()}
    )
    frame["credit"] = flickr.PHOTO_PAGE_URL + builder.get_column("user") + "/" + frame["id"]
