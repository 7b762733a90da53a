"""Reads CSV and similar formats, detecting the delimiter and the header row."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow.compute as pc

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Message, Problem
from geobaseline.corpus.tables import formulas, limits, placing_task
from geobaseline.corpus.tables.builder import TableBuilder
from geobaseline.corpus.tables.columns import MAX_HEADER_ROW, TableSchema, make_missing_header_error
from geobaseline.corpus.tables.csv_parser import ParsedRows, parse_block, parse_row_lists
from geobaseline.corpus.tables.streams import SAVE_AS_UTF8, open_text, read_lines

BLOCK_CHARACTERS = 1 << 20
DELIMITERS = ",;\t|"

# Excel's way to declare the delimiter. Arrow accepts one ASCII character.
_DELIMITER_DECLARATION = re.compile(r'"?(?i:sep)=([\t !#-~])"?[\s,;]*$')
_SPLIT_COORDINATES = re.compile(r"(^|\t) *-?\d+\t *\d+\t *-?\d+\t *\d+\t")


@dataclass(frozen=True)
class Layout:
    """The delimiter and the header of a file, and where its data begins."""

    delimiter: str
    header: Sequence[str]
    header_row_count: int = 0  # Rows before the data, including the header.
    header_line_count: int = 0  # The same in lines, since a quoted cell can span several.


def read_delimited(path: Path, schema: TableSchema) -> TableBuilder:
    """Read the columns of `schema` from the delimited file at `path`, one block at a time."""
    with open_text(path) as stream:
        first_lines = list(islice(read_lines(path, stream), MAX_HEADER_ROW))
        layout = _detect_layout(path, first_lines, schema)
        column_indexes = schema.locate_columns(layout.header, path)
        builder = TableBuilder(path, headings=layout.header)
        if stream.encoding == "Windows-1252":
            note = t"{path} was read as Windows-1252. Do its accents look wrong? {SAVE_AS_UTF8}"
            builder.notes.append(Message(note))
        unparsed = "".join(first_lines[layout.header_line_count :])
        for row_number, rows, is_unterminated in _read_blocks(path, stream, unparsed, layout):
            row_numbers = np.arange(row_number, row_number + len(rows))
            columns = {name: rows.get_column(index) for name, index in column_indexes.items()}
            if skipped := _check_ragged_rows(builder, rows, row_number, layout, is_unterminated):
                row_indexes = np.delete(np.arange(len(rows)), skipped)
                row_numbers = row_numbers[row_indexes]
                columns = {name: column.take(row_indexes) for name, column in columns.items()}
            builder.add_columns(row_numbers, columns)
    frame = builder.concatenate_batches().frame
    repeats_header = np.full(len(frame), layout.header_row_count > 0 and len(column_indexes) > 1)
    for name, column_index in column_indexes.items():
        repeats_header &= (frame[name] == layout.header[column_index].strip()).to_numpy()
        frame[name] = formulas.unescape_formulas(frame[name])
    builder.keep_mask &= ~repeats_header  # Concatenated files have several headers.
    return builder


def _detect_layout(path: Path, first_lines: list[str], schema: TableSchema) -> Layout:
    """Return the layout whose header, among `first_lines`, matches `schema` best."""
    first_line = next((line for line in first_lines if line.strip()), "")
    declaration = _DELIMITER_DECLARATION.match(first_line)
    text = "".join(first_lines)
    candidates = list(_list_layouts(text, declaration[1] if declaration else DELIMITERS))
    # The words of a title could match headings, so a space-delimited header must match entirely.
    candidates += [
        layout
        for layout in _list_layouts(text, " ")
        if all(schema.match_heading(cell) and cell[-1].isalnum() for cell in layout.header if cell)
    ]
    best = max(candidates, key=lambda layout: schema.score_header(layout.header), default=None)
    header_score = schema.score_header(best.header) if best else 0
    if header_score < 2 and (headerless := placing_task.detect_headerless_layout(path, first_line)):
        return Layout(*headerless)
    if best is None or not header_score:
        raise make_missing_header_error(path, first_line)
    return best


def _list_layouts(text: str, delimiters: str) -> Iterator[Layout]:
    """Yield a layout for each of `delimiters` and each row of `text` as the header."""
    for delimiter in delimiters:
        line_count = 0
        for row_count, row in enumerate(parse_row_lists(text, delimiter), 1):
            line_count += 1 + "".join(row).count("\n")
            yield Layout(delimiter, row, row_count, line_count)


def _read_blocks(
    path: Path, stream: TextIO, unparsed: str, layout: Layout
) -> Iterator[tuple[int, ParsedRows, bool]]:
    """Parse `unparsed` and the rest of `stream` in blocks, raising on an unclosed quote.

    Yields:
        The number of the block's first row, its rows, and whether the last has no line end.
    """
    lines = read_lines(path, stream)
    row_number, character_count = layout.header_row_count + 1, 0
    is_last_block = False
    while not is_last_block:
        new_text = stream.read(BLOCK_CHARACTERS)
        line_remainder = next(lines, "")
        is_last_block = not line_remainder.endswith("\n")
        character_count += len(new_text) + len(line_remainder)
        limits.check_size(path, character_count)
        block = "".join([unparsed, new_text, line_remainder])
        rows, unparsed = parse_block(block, layout.delimiter, len(layout.header))
        yield row_number, rows, not block.endswith("\n")
        row_number += len(rows)
        if unparsed and (is_last_block or len(unparsed) > limits.MAX_LINE_CHARACTERS):
            cause = "a quotation mark opens a cell here and is never closed"
            raise InputError(Problem(path, cause, row_number))


def _check_ragged_rows(
    builder: TableBuilder,
    rows: ParsedRows,
    first_row_number: int,
    layout: Layout,
    is_unterminated: bool,
) -> list[int]:
    """Report the malformed `rows` to `builder`, and return the indexes of all rows to skip.

    Short rows are valid, since programs and people often omit empty trailing cells. The exception
    is a last row that is shorter than all others and has no line end (`is_unterminated`).
    """
    widths = rows.ragged_widths
    is_comment = np.asarray(pc.match_substring_regex(pc.list_element(rows.ragged, 0), "^ *#"))
    skipped_indexes = rows.ragged_indexes[is_comment].tolist()
    is_suspect = (widths == 1) | (widths > len(layout.header))
    if is_unterminated and len(rows) - 1 in rows.ragged_indexes[-1:]:
        is_suspect[-1] |= widths[-1] < _get_min_width(rows)
    is_suspect &= ~is_comment
    suspect_rows = rows.ragged.filter(is_suspect).to_pylist()
    for row_index, row in zip(rows.ragged_indexes[is_suspect].tolist(), suspect_rows, strict=True):
        if any(map(str.strip, row)) and (cause := _describe_width_error(row, layout)):
            builder.add_problem(first_row_number + row_index, cause)
            skipped_indexes.append(row_index)
    return skipped_indexes


def _get_min_width(rows: ParsedRows) -> int:
    """Return the smallest cell count above 1 among all `rows` but the last, or 0 if none."""
    widths = rows.ragged_widths[:-1].tolist()
    if any(pc.any(pc.not_equal(column, "")).as_py() for column in rows.regular.columns):
        widths.append(rows.regular.num_columns)
    return min((width for width in widths if width > 1), default=0)


def _describe_width_error(row: Sequence[str], layout: Layout) -> str | None:
    """Return why the width of `row` is invalid for `layout`, or None if its excess is empty."""
    width, delimiter = len(layout.header), layout.delimiter
    if len(row) == 1:
        return f"it has no {delimiter!r} between cells, unlike the header"
    if len(row) < width:
        return f"it stops after {len(row)} of {width} cells, so the file may be truncated"
    # Unquoted decimal commas (48,85,2,35) can push out only empty cells, and look like coordinates.
    if any(map(str.strip, row[width:])) or _SPLIT_COORDINATES.search("\t".join(row)):
        return (
            f"it has {len(row)} cells where the header has {width}. A cell that contains "
            f"{delimiter!r}, in its text or as a decimal mark, needs quotation marks"
        )
    return None
