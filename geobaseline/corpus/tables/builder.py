"""The intermediate state of a table between parsing and validation, and cell conversion."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Problem
from geobaseline.corpus.tables import limits
from geobaseline.corpus.tables.table import Table

BATCH_ROWS = 10_000
MAX_EXACT_FLOAT = 1e15  # Spreadsheets keep 15 digits of a number.
_WHITESPACE = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\ufeff\u200b"

type NumberedRow = tuple[int, Sequence[str]]


def quote_value(value: object) -> str:
    """Quote `value` for a message, truncated to 80 characters."""
    text = str(value)
    return repr(text if len(text) <= 80 else text[:77] + "…")


def convert_to_text(value: object) -> str:
    """Convert `value`, a typed cell of a workbook or JSON record, to the text a CSV would hold."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float() if value != value:
            return ""
        case float() if abs(value) >= MAX_EXACT_FLOAT:
            return f"{value:E}"
        case float() if value.is_integer():
            return str(int(value))
        case list():
            return ",".join(map(convert_to_text, value))
        case datetime():
            return value.isoformat(" ")
    return str(value)


@dataclass
class TableBuilder:
    """The rows of one source while they are being read and validated.

    A format reader adds rows of text and calls `concatenate_batches`. Validators then convert
    columns and reject rows, and `build_table` produces the result.

    Attributes:
        path: The source's path, for messages.
        frame: All rows, indexed by their row numbers in the source.
        headings: The source's original headings, for messages.
        without_position: The number of rows skipped for having no coordinates.
        problems: Problems reported by other readers, which are listed after this builder's.
        notes: Informational messages about how the source was read.
        keep_mask: For each row of `frame`, whether it is non-empty and has not been rejected.
    """

    path: Path
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    headings: Sequence[str] = ()
    without_position: int = 0
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    keep_mask: NDArray[np.bool_] = field(default_factory=lambda: np.ones(0, bool))
    _row_problems: list[tuple[int, str]] = field(default_factory=list)
    _batches: list[pa.Table] = field(default_factory=list)
    _row_count: int = 0
    _byte_count: int = 0

    def add_columns(self, row_numbers: ArrayLike, columns: Mapping[str, pa.Array]) -> None:
        """Add a batch of rows, given their `row_numbers` in the source and `columns` by name."""
        batch = pa.table(
            {"row": pa.array(row_numbers, pa.int64())}
            | {name: _trim_whitespace(cells) for name, cells in columns.items()}
        )
        self._batches.append(batch)
        self._row_count += len(batch)
        self._byte_count += batch.nbytes
        limits.check_row_count(self.path, self._row_count)
        limits.check_size(self.path, self._byte_count)

    def add_rows(self, rows: Iterable[NumberedRow], column_indexes: Mapping[str, int]) -> None:
        """Add numbered `rows`. `column_indexes` maps each column's name to its index in a row."""
        rows = iter(rows)
        while True:
            batch = list(islice(rows, BATCH_ROWS))
            columns = {
                name: pa.array([row[column_index] for _, row in batch], pa.large_string())
                for name, column_index in column_indexes.items()
            }
            self.add_columns([row_number for row_number, _ in batch], columns)
            if len(batch) < BATCH_ROWS:
                return

    def concatenate_batches(self) -> TableBuilder:
        """Combine the added rows into `frame`, mask the empty ones, and return the builder."""
        table = pa.concat_tables(self._batches, promote_options="default")
        self._batches = []
        frame = pd.DataFrame(index=pd.Index(table["row"].to_numpy()))
        is_nonempty = np.zeros(len(frame), bool)
        for name in table.column_names[1:]:
            if pa.types.is_floating(table[name].type):
                frame[name] = table[name].to_numpy()
                is_nonempty |= frame[name].notna().to_numpy()
            else:
                frame[name] = pd.array(table[name].fill_null(""), dtype="str")
                is_nonempty |= (frame[name] != "").to_numpy()
        self.frame, self.keep_mask = frame, is_nonempty
        return self

    def get_column(self, name: str) -> pd.Series:
        """Return the column `name`, or a column of empty strings if the source does not have it."""
        return self.frame[name] if name in self.frame else _make_empty_column(self.frame.index)

    def make_missing_column_error(self, name: str) -> InputError:
        """Create the error for the missing column `name`, listing the headings that exist."""
        heading_list = ", ".join(
            quote_value(heading.strip()) for heading in self.headings[:40] if heading.strip()
        )
        heading_hint = f" Its columns are {heading_list}." if heading_list else ""
        return InputError(t"{self.path} has no {name} column.{heading_hint}")

    def add_problem(self, row_number: int, cause: str) -> None:
        """Record `cause` for `row_number`. Raises `InputError` above `limits.MAX_PROBLEMS`."""
        self._row_problems.append((int(row_number), cause))
        if len(self._row_problems) > limits.MAX_PROBLEMS:
            first_row, first_cause = min(self._row_problems)
            raise InputError(
                t"{Problem(self.path, first_cause, first_row)}\n"
                t"More than {limits.MAX_PROBLEMS:,} rows have problems, so none was read."
            )

    def reject_rows(self, reject_mask: ArrayLike, describe_cause: Callable[[int], str]) -> None:
        """Reject the valid rows in `reject_mask`. `describe_cause` receives each row's index."""
        for row_index in np.flatnonzero(self.keep_mask & np.asarray(reject_mask)).tolist():
            self.reject_row(row_index, describe_cause(row_index))

    def reject_row(self, row_index: int, cause: str) -> None:
        """Reject the row at the zero-based `row_index` of `frame`, and record `cause`."""
        self.keep_mask[row_index] = False
        self.add_problem(self.frame.index[row_index], cause)

    def build_table(self, names: Iterable[str]) -> Table:
        """Move the columns `names` of the valid rows into a `Table`, consuming the builder."""
        keeps_all_rows = self.keep_mask.all()
        frame = pd.DataFrame(index=self.frame.index[self.keep_mask])
        empty_column = _make_empty_column(frame.index)
        for name in names:
            if name in self.frame:
                # Column by column, so that a large table is never in memory twice.
                column = self.frame.pop(name).array
                frame[name] = column if keeps_all_rows else column[self.keep_mask]
            else:
                frame[name] = empty_column
        problems = [Problem(self.path, cause, row) for row, cause in sorted(self._row_problems)]
        return Table(frame, problems + self.problems, self.without_position, self.notes)


def _make_empty_column(index: pd.Index) -> pd.Series:
    """Create a column of empty strings with `index`."""
    return pd.Series(
        pd.array(pa.repeat(pa.scalar("", pa.large_string()), len(index)), "str"), index
    )


def _trim_whitespace(cells: pa.Array) -> pa.Array:
    """Cast `cells` to trimmed strings, unless they are floating-point numbers."""
    if pa.types.is_floating(cells.type):
        return cells
    return pc.utf8_trim(cells.cast(pa.large_string()), _WHITESPACE)
