"""Splits CSV text into rows and cells with Arrow, allowing rows of any width.

All functions expect text that was read with universal newlines, and so has no carriage return.
"""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

_QUOTED_TEXT = r'[^"]*+(?:""[^"]*+)*+'
_QUOTED_LINE = r'[^"\n]*+(?:""[^"\n]*+)*+'


@dataclass(frozen=True)
class ParsedRows:
    """The rows of a CSV text, split by whether they have the expected width.

    Attributes:
        regular: The rows of the expected width. An empty line is a row of empty cells.
        ragged: A list of cells for every other row.
        ragged_indexes: The zero-based index of each ragged row among all rows.
    """

    regular: pa.Table
    ragged: pa.ListArray
    ragged_indexes: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.regular) + len(self.ragged)

    @property
    def ragged_widths(self) -> NDArray[np.int32]:
        """The cell count of each ragged row."""
        return self.ragged.value_lengths().to_numpy()

    def get_column(self, index: int) -> pa.ChunkedArray:
        """Return the cell at `index` of every row, in order, or "" where a row is too short."""
        if not len(self.ragged):
            return self.regular[index]
        offsets = self.ragged.offsets.to_numpy()[:-1] + index
        cells = self.ragged.values.take(pa.array(offsets, mask=self.ragged_widths <= index))
        regular_indexes = np.delete(np.arange(len(self)), self.ragged_indexes)
        order = np.argsort(np.concatenate([regular_indexes, self.ragged_indexes]), kind="stable")
        return pa.chunked_array([*self.regular[index].chunks, cells.fill_null("")]).take(order)


def parse_block(text: str, delimiter: str, width: int) -> tuple[ParsedRows, str]:
    """Parse the lines of `text` into rows, expecting `width` cells separated by `delimiter`.

    Returns:
        The rows up to the first one with an unclosed quote, and the text from that row onwards.
        The caller prepends this remainder to the next block, which may close the quote.
    """
    text = _remove_initial_spaces(text, delimiter)
    rows = _parse_rows(text, delimiter, width)
    # The search is slow. If each row is one line, only the last can have an unclosed quote.
    start = text.rfind("\n", 0, -1) + 1 if len(rows) == text.count("\n", 0, -1) + 1 else 0
    end = start + _find_unclosed_row(text[start:], delimiter)
    return (rows if end == len(text) else _parse_rows(text[:end], delimiter, width)), text[end:]


def parse_row_lists(text: str, delimiter: str) -> list[list[str]]:
    """Split a short `text` of unknown width at `delimiter`, into a list of cells for each row."""
    rows = _parse_rows(_remove_initial_spaces(text, delimiter), delimiter, width=1)
    row_lists = [[cell] for cell in rows.get_column(0).to_pylist()]
    for row_index, row in zip(rows.ragged_indexes, rows.ragged.to_pylist(), strict=True):
        row_lists[row_index] = row
    return row_lists


def _parse_rows(text: str, delimiter: str, width: int) -> ParsedRows:
    """Parse all of `text`, treating the rows that do not have `width` cells as ragged."""
    table, ragged_rows = _read_table(text, delimiter, width)
    # Arrow only reads rectangular tables, so the ragged rows are read again as one column, with a
    # cell per line. "\r" cannot occur in `text`, so the replacement is reversible in quoted cells.
    cells = pa.array([""], pa.large_string())  # Arrow omits the last line if it is empty.
    if ragged_rows:
        lines = "\r".join([row.text for row in ragged_rows]).replace(delimiter, "\r")
        cell_table, _ = _read_table(lines, delimiter, width=1)
        column = pc.replace_substring(cell_table[0], "\r", delimiter)
        cells = pa.concat_arrays([*column.chunks, cells])
    offsets = np.cumsum([0] + [row.actual_columns for row in ragged_rows], dtype=np.int32)
    # Arrow numbers rows from 1, and `_read_table` prepends one.
    indexes = np.array([row.number for row in ragged_rows], np.int64) - 2
    return ParsedRows(table, pa.ListArray.from_arrays(offsets, cells), indexes)


def _read_table(
    text: str, delimiter: str, width: int
) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
    """Return a table of the rows of `text` that have `width` cells, and the others unparsed."""
    ragged_rows = []

    def collect_row(row: pyarrow.csv.InvalidRow) -> str:
        ragged_rows.append(row)
        return "skip"

    # Without the extra line, Arrow would reject empty input and strip a leading U+FEFF.
    data = b"\n" + text.encode()
    names = [str(index) for index in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, ignore_empty_lines=False, invalid_row_handler=collect_row
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
        ),
    )
    return table.slice(1), ragged_rows


def _remove_initial_spaces(text: str, delimiter: str) -> str:
    """Remove the spaces at the start of cells in `text`, if any would affect parsing.

    Arrow treats a quotation mark after a space as text, and, if `delimiter` is a space, two
    spaces as an empty cell.
    """
    separators = re.escape(delimiter) + r"\n"
    if delimiter == " ":
        has_spaces = text.startswith(" ") or "  " in text or "\n " in text
    else:
        has_spaces = bool(re.search(rf'"(?<= ")(?<![^{separators} ] ")', text))
    if not has_spaces:
        return text
    return re.sub(rf'(?<![^{separators}])(?: *+("{_QUOTED_TEXT}"?)| +)', r"\1", text)


def _find_unclosed_row(text: str, delimiter: str) -> int:
    """Return the offset in `text` of the first row with an unclosed quote, or else its length.

    In a row that spans lines, `delimiter` or a line end must follow each closing quotation mark.
    Otherwise a stray quotation mark would silently absorb the rows up to the next one.
    """
    separators = re.escape(delimiter) + r"\n"
    row_patterns = [
        # The lookbehind matches a quotation mark in mid-cell, which is plain text.
        rf'[^"\n]*+(?:"(?>(?<=[^{separators}]")|{quoted_cell})[^"\n]*+)*+(?:\n|\Z)'
        for quoted_cell in (rf'{_QUOTED_LINE}(?:"|\Z)', rf'{_QUOTED_TEXT}"(?![^{separators}])')
    ]
    match = re.match(f"(?:{'|'.join(row_patterns)})*+", text)
    assert match  # The pattern also matches zero rows.
    return match.end()
