"""Parses columns of text into numbers, booleans and condition names."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from geobaseline.corpus.conditions import AUDIO, AUDIO_VIDEO, AUDIO_VIDEO_TEXT, CONDITIONS
from geobaseline.corpus.coordinates import normalize_characters
from geobaseline.corpus.sphere import FloatArray
from geobaseline.corpus.tables.builder import TableBuilder, quote_value
from geobaseline.corpus.tables.columns import normalize_heading

# The spellings of a missing value used by R, pandas, databases and people.
MISSING_VALUES = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "–", "—"}
)

# Excel writes TRUE and FALSE in the language that it runs in.
_BOOLEAN_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
    **dict.fromkeys(["falsch", "faux", "falso", "onwaar"], False),
}

_CONDITION_SYNONYMS = {normalize_heading(name): name for name in CONDITIONS} | {
    "audioonly": AUDIO.name,
    "audiovideo": AUDIO_VIDEO.name,
    "audiovisual": AUDIO_VIDEO.name,
    "audiovideotext": AUDIO_VIDEO_TEXT.name,
}


def parse_floats(
    builder: TableBuilder, name: str, parse_cell: Callable[[str], float], plain_pattern: str
) -> FloatArray:
    """Parse the column `name` of `builder` as floats, with NaN for missing values.

    Cells that match `plain_pattern` are converted in bulk. The others go through `parse_cell`,
    which rejects the row by raising `ValueError`.
    """
    column = builder.get_column(name)
    text = pa.array(column)
    is_plain = pc.match_substring_regex(text, f"^(?:{plain_pattern})$")
    plain_values = pc.replace_substring(pc.if_else(is_plain, text, None), ",", ".").cast(
        pa.float64()
    )
    values = np.array(plain_values, float)
    irregular_indexes = np.flatnonzero(
        builder.keep_mask & ~np.asarray(is_plain) & (column != "").to_numpy()
    )
    for row_index, cell in zip(
        irregular_indexes.tolist(), column.iloc[irregular_indexes].tolist(), strict=True
    ):
        try:
            if cell.lower() not in MISSING_VALUES:
                values[row_index] = parse_cell(cell)
        except ValueError as error:
            builder.reject_row(row_index, f"{name} {quote_value(cell)} {error}")
    return values


def parse_quantities(builder: TableBuilder, name: str, decimal_mark: str) -> FloatArray:
    """Parse the column `name` of `builder` as non-negative numbers or percentages.

    `decimal_mark` determines whether the comma in 1,234 is a thousands separator.
    """
    group_separator = "," if decimal_mark == "." else "."

    def parse_quantity(cell: str) -> float:
        cell = re.sub(r"(?<=\d)[ '](?=\d{3})", "", normalize_characters(cell))
        if re.fullmatch(
            rf"[1-9]\d{{0,2}}([{group_separator}]\d{{3}})+([{decimal_mark}]\d+)?", cell
        ):
            cell = cell.replace(group_separator, "")
        try:
            value = float(cell.replace(",", ".").removesuffix("%"))
        except ValueError:
            raise ValueError("is not a number") from None
        if value < 0:
            raise ValueError("is negative")
        return value / 100 if cell.endswith("%") else value

    return parse_floats(builder, name, parse_quantity, rf"[0-9]+([{decimal_mark}][0-9]+)?")


def parse_booleans(builder: TableBuilder, name: str, default: bool) -> pd.Series:
    """Parse the column `name` of `builder` as booleans, with `default` for missing values."""
    values_by_spelling = _BOOLEAN_WORDS | dict.fromkeys(MISSING_VALUES, default)
    return _parse_categories(
        builder, name, values_by_spelling, str.lower, "is neither true nor false"
    ).astype(bool)


def parse_conditions(builder: TableBuilder, default: str) -> pd.Series:
    """Parse the `condition` column of `builder` as condition names, with `default` if empty."""
    values_by_spelling = _CONDITION_SYNONYMS | {"": default}
    cause = f"is none of {', '.join(CONDITIONS)}"
    return _parse_categories(
        builder, "condition", values_by_spelling, normalize_heading, cause
    ).astype("str")


def _parse_categories(
    builder: TableBuilder,
    name: str,
    values_by_spelling: Mapping[str, object],
    normalize: Callable[[str], str],
    cause: str,
) -> pd.Series:
    """Look up each cell of the column `name` in `values_by_spelling`, after `normalize`.

    Rows of `builder` with an unknown spelling are rejected with `cause`.
    """
    column = builder.get_column(name)
    codes, spellings = column.factorize()
    categories = pd.Series(
        [values_by_spelling.get(normalize(spelling)) for spelling in spellings], dtype=object
    )
    is_invalid = categories.isna().to_numpy()[codes]
    builder.reject_rows(
        is_invalid, lambda row_index: f"{name} {quote_value(column.iloc[row_index])} {cause}"
    )
    return categories.take(codes).set_axis(column.index)
