"""Importing table rows, after validating them and comparing them with the stored items."""

from pathlib import Path

import pandas as pd
from sqlalchemy import bindparam, select

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Problem
from geobaseline.corpus.items import ROLES
from geobaseline.hits.schema import build_id_namespace_filter, items
from geobaseline.importing.checksums import attach_checksums, compute_checksums
from geobaseline.importing.context import ImportContext, PendingItem, TableRow
from geobaseline.importing.media import import_media_items

TEXT_COLUMNS = ["user", "title", "tags", "description", "home", "licence", "credit"]
STORED_COLUMNS = ["id", "role", "lat", "lon", *TEXT_COLUMNS]
BATCH_SIZE = 20_000  # Rows per transaction. Larger ones would delay workers' answers.
COORDINATE_TOLERANCE_DEGREES = 1e-5  # About 1 m, to allow for rounding by a spreadsheet.


def import_rows(
    context: ImportContext, frame: pd.DataFrame, origin: Path, role: str | None
) -> None:
    """Import the valid, new rows of `frame`, whose index holds the row numbers in `origin`.

    `role`, if given, overrides the `role` column.
    """
    frame = _select_valid_rows(context, _normalize_columns(frame, role), origin)
    frame["id"] = context.id_prefix + frame["id"]
    frame = _select_new_rows(context, frame, origin)
    text_rows = frame.loc[frame["file"] == "", STORED_COLUMNS]
    for start in range(0, len(text_rows), BATCH_SIZE):
        chunk = text_rows.iloc[start : start + BATCH_SIZE]
        context.insert_items(chunk)
        context.progress("Storing items", start + len(chunk), len(text_rows))
    pending_items = [
        PendingItem(
            {name: row[name] for name in STORED_COLUMNS},
            Path(row["file"]),
            TableRow(origin, row["row"]),
        )
        for row in frame[frame["file"] != ""].to_dict("records")
    ]
    if pending_items:
        import_media_items(context, list(attach_checksums(context, pending_items)))


def _normalize_columns(frame: pd.DataFrame, role: str | None) -> pd.DataFrame:
    """Return `frame` with all item columns, `row`, and `training` (a separate id namespace)."""
    row_numbers, frame = frame.index, frame.reset_index(drop=True)
    text = frame.reindex(columns=["id", "role", "file", *TEXT_COLUMNS]).astype("str").fillna("")
    # PostgreSQL cannot store a NUL.
    text = text.assign(**{name: text[name].str.replace("\0", "", regex=False) for name in text})
    text["role"] = role or text["role"].str.lower().replace("", "main")
    return text.assign(
        **frame[["lat", "lon"]], row=row_numbers, training=text["role"] == "training"
    )


def _select_valid_rows(context: ImportContext, frame: pd.DataFrame, origin: Path) -> pd.DataFrame:
    needs_file = frame["role"].isin(["tutorial", "qualification"])
    checks = {
        f"its role must be one of {', '.join(ROLES)}": ~frame["role"].isin(ROLES),
        "a tutorial or qualification item needs a file": needs_file & (frame["file"] == ""),
        "its file is a URL; download it first": frame["file"].str.match(r"(?i)https?://"),
    }
    failed_checks = pd.DataFrame(checks)
    is_invalid = failed_checks.any(axis=1)
    for row, cause in zip(
        frame["row"][is_invalid], failed_checks[is_invalid].idxmax(axis=1), strict=True
    ):
        context.result.problems.append(Problem(origin, cause, row))
    return frame[~is_invalid]


def _select_new_rows(context: ImportContext, frame: pd.DataFrame, origin: Path) -> pd.DataFrame:
    """Return the rows of `frame` with unused ids, and report those that conflict with an item."""
    existing_rows = _join_stored_items(context, frame)
    if existing_rows.empty:
        return frame
    offsets = existing_rows[["lat", "lon"]] - existing_rows[["lat_old", "lon_old"]].to_numpy()
    is_moved = (offsets.abs() > COORDINATE_TOLERANCE_DEGREES).any(axis=1)
    # This is probably another data set, and adding only its other rows would split it.
    if is_moved.sum() > max(1, len(existing_rows) / 2):
        example_id = existing_rows["id"][is_moved].iloc[0]
        raise InputError(
            Problem(
                origin,
                f"nothing was added, because {is_moved.sum():,} of its ids, such as "
                f"{example_id!r}, belong to existing items with different coordinates. "
                "If these are different items, make their ids unique with --id-prefix",
            )
        )
    differences = pd.DataFrame(
        {
            "position": is_moved,
            **{
                name: existing_rows[name].ne("")
                & existing_rows[name].ne(existing_rows[f"{name}_old"])
                for name in ["role", *TEXT_COLUMNS]
            },
            "file": _detect_changed_files(context, existing_rows),
        }
    )
    is_conflict = differences.any(axis=1)
    context.result.already_there += int((~is_conflict).sum())
    conflicts = existing_rows[is_conflict].assign(column=differences[is_conflict].idxmax(axis=1))
    for row, item_id, column in conflicts.sort_index()[["row", "id", "column"]].to_numpy():
        cause = f"the study already has an item {item_id!r}, which differs in its {column}"
        context.result.problems.append(
            Problem(origin, f"{cause}. Import never changes an item", row)
        )
    return frame.drop(existing_rows.index)


def _join_stored_items(context: ImportContext, frame: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `frame` whose id exists, with the stored values in `*_old` columns."""
    columns, parts = items.c[(*STORED_COLUMNS, "checksum")], []
    names = [f"{column.name}_old" for column in columns]
    with context.study.database.begin_read() as connection:
        for training, rows in frame.groupby("training"):
            scope_query = select(*columns).where(build_id_namespace_filter(training))
            if not connection.execute(scope_query.limit(1)).first():
                continue
            query = scope_query.where(items.c.id.in_(bindparam("ids")))
            for start in range(0, len(rows), BATCH_SIZE):
                chunk = rows.iloc[start : start + BATCH_SIZE]
                if matches := connection.execute(query, {"ids": chunk["id"].tolist()}).all():
                    stored_items = pd.DataFrame(map(tuple, matches), columns=names)
                    parts.append(chunk.join(stored_items.set_index("id_old"), on="id", how="inner"))
                context.progress("Checking ids", start + len(chunk), len(rows))
    return pd.concat(parts) if parts else pd.DataFrame()


def _detect_changed_files(context: ImportContext, existing_rows: pd.DataFrame) -> pd.Series:
    """Return whether each of `existing_rows` names a file that differs from the imported one.

    A deleted original counts as unchanged, because the study has its prepared copy.
    """
    file_rows = existing_rows[existing_rows["file"] != ""]
    current_checksums = compute_checksums(context, [Path(file) for file in file_rows["file"]])
    changed = [
        not old or (isinstance(new, str) and new != old)
        for old, new in zip(file_rows["checksum_old"], current_checksums, strict=True)
    ]
    return pd.Series(changed, file_rows.index, bool).reindex(existing_rows.index, fill_value=False)
