"""Parses and validates the coordinate columns of a table."""

import re
from functools import partial
from importlib.resources import files

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Problem
from geobaseline.corpus.coordinates import (
    MAX_DEGREES,
    Axis,
    parse_coordinate,
    parse_coordinate_pair,
)
from geobaseline.corpus.sphere import FloatArray
from geobaseline.corpus.tables import values
from geobaseline.corpus.tables.builder import TableBuilder, quote_value

_PLAIN_NUMBER = r"-?[0-9]+([.,][0-9]+)?"

# The axes are considered swapped if swapping moves the points from uninhabited to inhabited cells.
MAX_INHABITED_SHARE_AS_WRITTEN = 0.5
MIN_INHABITED_SHARE_IF_SWAPPED = 0.9
MIN_POINT_COUNT = 20
MIN_GRID_CELL_COUNT = 5
SAMPLE_ROWS = 2_000


def detect_decimal_mark(builder: TableBuilder) -> str:
    """Return the decimal mark of the latitudes in `builder`, which have no thousands separator."""
    return "," if _sample_latitudes(builder).str.contains(",").any() else "."


def convert_coordinates(
    builder: TableBuilder, *, skip_order_check: bool = False, keep_missing: bool = False
) -> None:
    """Convert `lat` and `lon` in `builder` to degrees, and reject rows with invalid coordinates.

    Args:
        builder: The rows, with `lat` and `lon`, `x` and `y`, or `position` columns.
        skip_order_check: Whether the order of the axes is already known to be correct.
        keep_missing: Whether to keep rows that have no coordinates, with NaN, or skip them.

    Raises:
        InputError: If the columns are missing, or appear to be swapped.
    """
    frame = builder.frame
    if "lat" not in frame and "lon" not in frame and "x" in frame and "y" in frame:
        frame["lat"], frame["lon"] = frame.pop("y"), frame.pop("x")
    if "lat" in frame and "lon" in frame:
        skip_order_check = (
            skip_order_check or "lat_ref" in frame or _has_hemisphere_letters(builder)
        )
        lat = _parse_degree_column(builder, "lat", "latitude")
        lon = _parse_degree_column(builder, "lon", "longitude")
    elif "position" in frame:
        lat, lon = _parse_pair_column(builder)
    else:
        raise builder.make_missing_column_error(
            "longitude (lon)" if "lat" in frame else "latitude (lat)"
        )

    is_missing = builder.keep_mask & np.isnan(lat) & np.isnan(lon)
    builder.without_position += int(is_missing.sum())
    builder.keep_mask &= ~is_missing
    builder.reject_rows(np.isnan(lat), lambda _: "it has a longitude but no latitude")
    builder.reject_rows(np.isnan(lon), lambda _: "it has a latitude but no longitude")
    if not skip_order_check:
        _check_axis_order(builder, lat, lon)
    builder.reject_rows(
        ~_is_in_range(lat, lon),
        lambda row_index: _describe_range_error(lat[row_index], lon[row_index]),
    )
    frame["lat"], frame["lon"] = lat, lon
    builder.keep_mask |= is_missing & keep_missing


def _has_hemisphere_letters(builder: TableBuilder) -> bool:
    """Return whether a sample of the latitudes in `builder` includes one marked N or S."""
    return bool(_sample_latitudes(builder).str.contains("[NS]$|^[NS] ?[0-9]").any())


def _sample_latitudes(builder: TableBuilder) -> pd.Series:
    """Return the first `SAMPLE_ROWS` latitudes of `builder`, as text."""
    return builder.get_column("lat").head(SAMPLE_ROWS).astype("str")


def _parse_degree_column(builder: TableBuilder, name: str, axis: Axis) -> FloatArray:
    """Parse the column `name` of `builder` as degrees along `axis`, with NaN for missing cells."""
    try:  # Fast path: in most tables, every cell is a plain number.
        degrees = np.array(pa.array(builder.frame[name]).cast(pa.float64()), float)
    except pa.ArrowInvalid:
        degrees = values.parse_floats(
            builder, name, partial(_parse_degree_cell, axis=axis), _PLAIN_NUMBER
        )
    if f"{name}_ref" in builder.frame:  # Exif stores the hemisphere separately.
        is_negative = builder.frame[f"{name}_ref"].str.match("[SWsw]").to_numpy()
        degrees[is_negative] = -abs(degrees[is_negative])
    return degrees


def _parse_degree_cell(cell: str, axis: Axis) -> float:
    """Parse `cell` as degrees along `axis`, rejecting values that a spreadsheet reformatted."""
    if re.fullmatch(r"-?\d{1,3}([.,]\d{3}){2,}|\d{4}-\d\d-\d\d.*", cell):
        raise ValueError(
            "is no longer a coordinate: a spreadsheet that expected another decimal mark has "
            "changed it. Use the original file"
        )
    return parse_coordinate(cell, axis)


def _parse_pair_column(builder: TableBuilder) -> tuple[FloatArray, FloatArray]:
    """Parse the `position` column of `builder` into latitudes and longitudes."""
    coordinates = np.full((len(builder.frame), 2), np.nan)
    for row_index, cell in enumerate(builder.frame["position"].tolist()):
        if pair := parse_coordinate_pair(cell):
            coordinates[row_index] = pair
        elif builder.keep_mask[row_index] and cell.lower() not in values.MISSING_VALUES:
            builder.reject_row(
                row_index, f"{quote_value(cell)} is not a latitude followed by a longitude"
            )
    return coordinates[:, 0], coordinates[:, 1]


def _is_in_range(lat: FloatArray, lon: FloatArray) -> NDArray[np.bool_]:
    """Return a mask of the points whose `lat` and `lon` are both in range."""
    return (abs(lat) <= MAX_DEGREES["latitude"]) & (abs(lon) <= MAX_DEGREES["longitude"])


def _describe_range_error(lat: float, lon: float) -> str:
    """Explain why `lat` or `lon` is out of range, with the likely cause."""
    axis: Axis = "latitude" if abs(lat) > MAX_DEGREES["latitude"] else "longitude"
    value = lat if axis == "latitude" else lon
    cause = f"{axis} {value:.12g} is not between -{MAX_DEGREES[axis]} and {MAX_DEGREES[axis]}"
    if _is_in_range(np.array(lon), np.array(lat)):
        return f"{cause}, so latitude and longitude may be swapped"
    if abs(value) >= 1000:
        return f"{cause}. It may have lost its decimal mark, or be in metres"
    return cause


def _check_axis_order(builder: TableBuilder, lat: FloatArray, lon: FloatArray) -> None:
    """Raise `InputError`, or add a note to `builder`, if `lat` and `lon` appear to be swapped.

    Most rows of a swapped table are still in range, so rejecting only the others is not enough.
    """
    valid_as_written = builder.keep_mask & _is_in_range(lat, lon)
    valid_if_swapped = builder.keep_mask & _is_in_range(lon, lat)
    swapped_indexes = np.flatnonzero(valid_if_swapped & ~valid_as_written)
    ambiguous_indexes = np.flatnonzero(valid_as_written & valid_if_swapped)
    unswapped_count = (valid_as_written & ~valid_if_swapped).sum()
    if not len(ambiguous_indexes) or unswapped_count > len(swapped_indexes):
        return
    sample_indexes = ambiguous_indexes[:: len(ambiguous_indexes) // SAMPLE_ROWS + 1]
    points = np.unique(np.column_stack([lat[sample_indexes], lon[sample_indexes]]), axis=0)
    share_as_written, share_if_swapped = _compute_inhabited_shares(points)
    fix_hint = "If they are, exchange the two headings"
    if len(swapped_indexes):
        if share_if_swapped > share_as_written or len(swapped_indexes) > len(ambiguous_indexes):
            row_index = swapped_indexes[0]
            cause = (
                f"{_describe_range_error(lat[row_index], lon[row_index])}. "
                f"The other rows suggest that the entire columns are. {fix_hint}"
            )
            raise InputError(Problem(builder.path, cause, int(builder.frame.index[row_index])))
    elif (
        share_as_written <= MAX_INHABITED_SHARE_AS_WRITTEN
        and share_if_swapped >= MIN_INHABITED_SHARE_IF_SWAPPED
    ):
        cause = (
            f"latitude and longitude may be swapped: {1 - share_as_written:.0%} of the points are "
            f"far from any town, against {1 - share_if_swapped:.0%} if swapped. {fix_hint}"
        )
        grid_cell_count = len(np.unique(np.floor(points), axis=0))
        if len(points) >= MIN_POINT_COUNT or grid_cell_count >= MIN_GRID_CELL_COUNT:
            cause += ". If not, write N or S after the first latitude, as in '48.85 N'"
            raise InputError(Problem(builder.path, cause))
        builder.notes.append(Problem(builder.path, cause))


def _compute_inhabited_shares(points: FloatArray) -> tuple[float, float]:
    """Return the share of `points` in one-degree cells with a town, as written and if swapped."""
    lines = files("geobaseline.corpus.tables").joinpath("inhabited.txt").read_bytes().splitlines()
    grid = np.array([line for line in lines if line[:1] != b"#"]).view("S1").reshape(180, 180)

    def compute_share(lat: FloatArray, lon: FloatArray) -> float:
        row, column = (np.clip(x, 0, 179).astype(int) for x in (90 - lat, 90 + lon))
        return float((grid[row, column] == b"o").mean())

    return compute_share(*points.T), compute_share(*points.T[::-1])
