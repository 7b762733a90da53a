"""Writes a table in the format that the output file's suffix indicates."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.core.errors import InputError
from geobaseline.corpus.tables import formulas, placing_task
from geobaseline.corpus.tables.builder import BATCH_ROWS
from geobaseline.corpus.tables.streams import OPENERS, get_format_suffix, open_file

MAX_WORKBOOK_ROWS = 1_048_575  # Excel's limits.
MAX_WORKBOOK_CELL_CHARACTERS = 32_767


def write_table(frame: pd.DataFrame, path: Path | str) -> None:
    """Write a data frame to a file atomically.

    Args:
        frame: The rows to write. The index is not written.
        path: The output file. Its suffix selects the format: `.csv`, `.tsv`, `.parquet`, `.jsonl`,
            `.xlsx`, `.geojson`, or `.txt` for a Placing Task run. Text formats may have `.gz`,
            `.bz2` or `.xz` appended.

    Raises:
        InputError: If the format is unknown or cannot represent `frame`, or writing fails. An
            existing file at `path` is then unchanged.
    """
    path = Path(path)
    writer = get_writer(path)
    try:
        with replace_file_atomically(path) as temporary_path:
            writer(frame.reset_index(drop=True).infer_objects(), temporary_path, path)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from None


def get_writer(path: Path) -> Callable[[pd.DataFrame, Path, Path], None]:
    """Return the writer for a file's format. Call this to validate a path before a long task.

    Args:
        path: The output file.

    Returns:
        A function of the data frame, the temporary path to write, and the final path.

    Raises:
        InputError: If the suffix of `path` is not that of a writable format.
    """
    suffix = get_format_suffix(path)
    is_compressed = path.suffix.lower() in OPENERS
    if suffix not in _WRITERS or (is_compressed and suffix in (".xlsx", ".parquet")):
        raise InputError(f"{path}: end the name with one of {', '.join(_WRITERS)}.")
    return _WRITERS[suffix]


def _open_output(temporary_path: Path) -> Any:
    """Open `temporary_path` for writing UTF-8 text, without newline translation."""
    return open_file(temporary_path, "wt", encoding="utf-8", newline="")


def _write_delimited(frame: pd.DataFrame, temporary_path: Path, path: Path) -> None:
    """Write `frame` to `temporary_path` as CSV, or as TSV if that is the suffix of `path`."""
    delimiter = "\t" if get_format_suffix(path) == ".tsv" else ","
    header = formulas.escape_formulas(pd.Series(frame.columns, dtype="str")).tolist()
    cells = pd.DataFrame(
        {index: _format_csv_column(column) for index, (_, column) in enumerate(frame.items())}
    )
    with _open_output(temporary_path) as stream:
        cells.to_csv(stream, sep=delimiter, index=False, header=header, lineterminator="\n")


def _format_csv_column(column: pd.Series) -> pd.Series:
    """Format `column` for CSV: lower-case booleans, normalized newlines and escaped formulas."""
    if pd.api.types.infer_dtype(column) == "boolean":
        return column.map({True: "true", False: "false"})
    if pd.api.types.is_numeric_dtype(column):
        return column
    return formulas.escape_formulas(column.astype("str").str.replace("\r\n?", "\n", regex=True))


def _write_placing_run(frame: pd.DataFrame, temporary_path: Path, path: Path) -> None:
    """Write `frame` to `temporary_path` as a headerless run, in the layout that `path` implies."""
    delimiter, names = placing_task.get_run_layout(path)
    run = _require_coordinates(frame, path).dropna(subset=["lat", "lon"])
    if "id" not in run or run["id"].duplicated().any():
        raise InputError(
            f"{path}: a Placing Task run holds one position for each id. "
            "Choose one system and condition, or write a .csv file."
        )
    run = run.assign(id=_format_csv_column(run["id"]))[names]
    with _open_output(temporary_path) as stream:
        run.to_csv(
            stream,
            sep=delimiter,
            index=False,
            header=False,
            lineterminator="\n",
            float_format=lambda degrees: np.format_float_positional(degrees, trim="0"),
        )


def _require_coordinates(frame: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Return `frame`. Raises `InputError`, naming `path`, if it lacks `lat` or `lon`."""
    if "lat" not in frame or "lon" not in frame:
        raise InputError(f"{path}: this format needs positions, but the table lacks lat or lon.")
    return frame


def _iterate_records(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield the rows of `frame` as Python values, with None for NaN and infinity."""
    for start in range(0, len(frame), BATCH_ROWS):
        batch = frame.iloc[start : start + BATCH_ROWS].replace([np.inf, -np.inf], np.nan)
        yield from batch.astype(object).where(batch.notna(), None).to_dict("records")


_encode_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=str).encode


def _write_json_lines(frame: pd.DataFrame, temporary_path: Path, path: Path) -> None:
    """Write `frame` to `temporary_path` as JSON Lines."""
    with _open_output(temporary_path) as stream:
        stream.writelines(_encode_json(record) + "\n" for record in _iterate_records(frame))


def _write_geojson(frame: pd.DataFrame, temporary_path: Path, path: Path) -> None:
    """Write `frame` to `temporary_path` as point features. `path` is used in errors."""
    with _open_output(temporary_path) as stream:
        stream.write('{"type": "FeatureCollection", "features": [')
        for index, record in enumerate(_iterate_records(_require_coordinates(frame, path))):
            point = [record.pop("lon"), record.pop("lat")]
            geometry = None if None in point else {"type": "Point", "coordinates": point}
            feature = {"type": "Feature", "geometry": geometry, "properties": record}
            stream.write((",\n" if index else "\n") + _encode_json(feature))
        stream.write("\n]}\n")


def _write_parquet(frame: pd.DataFrame, temporary_path: Path, path: Path) -> None:
    """Write `frame` to `temporary_path` as Parquet."""
    frame.to_parquet(temporary_path, index=False)


def _write_workbook(frame: pd.DataFrame, temporary_path: Path, path: Path) -> None:
    """Write `frame` to `temporary_path` as an Excel workbook. `path` is used in errors."""
    import openpyxl  # Importing it takes longer than writing most tables.

    lengths = [column.astype("str").str.len().max() for _, column in frame.items()]
    if len(frame) > MAX_WORKBOOK_ROWS or any(
        length > MAX_WORKBOOK_CELL_CHARACTERS for length in lengths
    ):
        raise InputError(
            f"{path}: Excel holds {MAX_WORKBOOK_ROWS:,} rows, and {MAX_WORKBOOK_CELL_CHARACTERS:,} "
            "characters a cell. Write this table as .csv or .parquet."
        )
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()

    def make_cell(value: object) -> object:
        if value is None or value == "" or isinstance(value, int | float):
            return None if value == "" else value
        # XML cannot hold control characters, so Excel escapes them as _x0001_.
        unsafe_pattern = r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
        text = re.sub(unsafe_pattern, lambda match: f"_x{ord(match[0]):04X}_", str(value))
        text_cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        text_cell.data_type = "s"  # Never a formula.
        return text_cell

    sheet.append([make_cell(name) for name in frame.columns])
    for record in _iterate_records(frame):
        sheet.append([make_cell(value) for value in record.values()])
    workbook.save(temporary_path)


_WRITERS = {
    ".csv": _write_delimited,
    ".tsv": _write_delimited,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".xlsx": _write_workbook,
    ".geojson": _write_geojson,
    ".txt": _write_placing_run,
}
