"""Validates ids, which may be missing, rounded by a spreadsheet, duplicated or unknown."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from geobaseline.core.messages import Problem
from geobaseline.corpus.tables.builder import TableBuilder, quote_value

_SCIENTIFIC_NOTATION = r"[0-9]([.,][0-9]+)?[eE]\+[0-9]+"
_TOTAL_LABEL = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)
_ROUNDED_ID_HINT = (
    "a spreadsheet parsed it as a number and rounded it. Format the column as text, "
    "and copy it again from the original file"
)


def get_file_stems(files: pd.Series) -> pd.Series:
    """Return the name of each of `files`, without its directories and suffix."""
    return files.str.replace(r"(?s)^.*[/\\]", "", regex=True).str.replace(r"\.\w+$", "", regex=True)


def require_ids(builder: TableBuilder) -> None:
    """Reject the rows of `builder` without a valid id. Ids default to the stems of `file`."""
    if "id" not in builder.frame:
        if "file" not in builder.frame:
            raise builder.make_missing_column_error("id")
        builder.frame["id"] = get_file_stems(builder.frame["file"])
    ids = builder.frame["id"]
    for last_index in np.flatnonzero(builder.keep_mask)[-1:]:
        if _TOTAL_LABEL.fullmatch(ids.iloc[last_index]):
            builder.keep_mask[last_index] = False
            builder.notes.append(
                Problem(builder.path, "skipped, because it is a total", int(ids.index[last_index]))
            )
    builder.reject_rows(ids == "", lambda _: "it has no id")
    builder.reject_rows(
        ids.str.fullmatch(_SCIENTIFIC_NOTATION),
        lambda row_index: (
            f"the id {quote_value(ids.iloc[row_index])} has lost digits: {_ROUNDED_ID_HINT}"
        ),
    )


def find_duplicates(
    builder: TableBuilder, key: Sequence[str], row_mask: ArrayLike = True
) -> dict[int, int]:
    """Map the index of each row that repeats a `key` to the index of its first occurrence.

    Only the valid rows of `builder` that are in `row_mask` are compared.
    """
    if len(pa.array(builder.frame["id"]).unique()) == len(builder.frame):
        return {}
    row_indexes = np.flatnonzero(builder.keep_mask & np.asarray(row_mask))
    keys = builder.frame[list(key)].iloc[row_indexes]
    is_duplicate = keys.duplicated(keep=False).to_numpy()
    first_indexes: dict[tuple[str, ...], int] = {}
    rows = zip(
        row_indexes[is_duplicate],
        keys[is_duplicate].itertuples(index=False, name=None),
        strict=True,
    )
    return {
        row_index: first_indexes[row]
        for row_index, row in rows
        if first_indexes.setdefault(row, row_index) != row_index
    }


def reject_duplicates(
    builder: TableBuilder, key: Sequence[str], row_mask: ArrayLike = True
) -> None:
    """Reject the rows of `builder` that repeat an earlier `key`, among those in `row_mask`."""
    columns = {name: builder.frame[name].array for name in key}
    for row_index, first_index in find_duplicates(builder, key, row_mask).items():
        key_description = ", ".join(
            f"{name} {quote_value(column[row_index])}"
            for name, column in columns.items()
            if column[row_index]
        )
        builder.reject_row(
            row_index, f"duplicate of row {builder.frame.index[first_index]} ({key_description})"
        )


def check_ids(frame: pd.DataFrame, valid_ids: Iterable[str], path: Path | str) -> list[Problem]:
    """Find the ids of a table that match no item.

    Args:
        frame: The rows, with an `id` column, indexed by row number.
        valid_ids: The ids of the items.
        path: The file that `frame` was read from, for messages.

    Returns:
        A problem for the first row with each unknown id, giving its likely cause.
    """
    valid_index = pd.Index(
        valid_ids if hasattr(valid_ids, "dtype") else list(valid_ids), dtype="str"
    )
    ids = frame["id"]
    unmatched_ids = ids[valid_index.unique().get_indexer(ids) < 0].drop_duplicates()
    if unmatched_ids.empty:
        return []
    ids_by_normal_form = {_normalize_id(item_id): item_id for item_id in valid_index.tolist()}
    problems: list[Problem] = []
    for row, item_id in unmatched_ids.items():
        cause = f"the id {quote_value(item_id)} matches no item"
        if re.fullmatch(_SCIENTIFIC_NOTATION, item_id):
            cause += f": {_ROUNDED_ID_HINT}"
        elif (similar_id := ids_by_normal_form.get(_normalize_id(item_id))) is not None:
            cause += (
                f", but {quote_value(similar_id)} does: {_describe_difference(item_id, similar_id)}"
            )
        elif len(unmatched_ids) == ids.nunique() and len(valid_index) and not problems:
            example_id = quote_value(valid_index[0])
            cause += f", and nor does any other. The items have ids such as {example_id}"
        problems.append(Problem(Path(path), cause, row))
    return problems


def _normalize_id(item_id: str) -> str:
    """Reduce `item_id` to the part that spreadsheets and scripts typically leave unchanged."""
    item_id = re.sub(
        r"^.*[/\\]|\.(0+|[a-z]\w{2,3})$", "", unicodedata.normalize("NFC", item_id).lower()
    )
    if item_id.isdigit() and item_id[0] != "0":
        return item_id[:15].ljust(len(item_id), "0")  # Spreadsheets keep 15 digits.
    return item_id.lstrip("0")


def _describe_difference(item_id: str, similar_id: str) -> str:
    """Explain how `item_id` may have been derived from `similar_id`."""
    if item_id.lower() == similar_id.lower():
        return "they differ in letter case"
    if item_id.lstrip("0") == similar_id.lstrip("0"):
        return "leading zeros were lost, as happens in a spreadsheet. Format the column as text"
    if item_id.isdigit() and similar_id.isdigit():
        return "a spreadsheet keeps only 15 digits of a number. Format the column as text"
    return "they differ in a directory, a suffix or Unicode normalization"
