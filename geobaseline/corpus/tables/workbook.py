"""Reads Excel and OpenDocument workbooks."""

import zipfile
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)

from geobaseline.core.errors import InputError
from geobaseline.core.messages import Message
from geobaseline.corpus.tables import limits
from geobaseline.corpus.tables.builder import TableBuilder, convert_to_text
from geobaseline.corpus.tables.columns import MAX_HEADER_ROW, TableSchema, make_missing_header_error


def read_workbook(path: Path, schema: TableSchema) -> TableBuilder:
    """Read the visible sheet of the workbook at `path` whose header matches `schema` best."""
    try:
        sheets = _load_visible_sheets(path)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(t"{path} cannot be read as a workbook: {error}.") from None
    header_candidates = [
        (sheet, row_number, [convert_to_text(cell) for cell in row])
        for sheet in sheets
        for row_number, row in enumerate(
            sheet.to_python(skip_empty_area=False, nrows=MAX_HEADER_ROW), 1
        )
    ]
    header_scores = [schema.score_header(row) for _, _, row in header_candidates]
    if not any(header_scores):
        raise make_missing_header_error(
            path, next((" ".join(row) for _, _, row in header_candidates if any(row)), "")
        )
    sheet, header_row, header = header_candidates[header_scores.index(max(header_scores))]
    column_indexes = schema.locate_columns(header, path)
    builder = TableBuilder(path, headings=header)
    if len(sheets) > 1:
        other_names = ", ".join(repr(other.name) for other in sheets if other is not sheet)
        builder.notes.append(
            Message(t"{path}: the sheet {sheet.name!r} was read, and not {other_names}.")
        )
    rows: list[Any] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    body = islice(enumerate(rows, 1), header_row, None)
    builder.add_rows(
        (
            (row_number, [_convert_cell(row[index]) for index in column_indexes.values()])
            for row_number, row in body
        ),
        {name: index for index, name in enumerate(column_indexes)},
    )
    return builder.concatenate_batches()


def _convert_cell(cell: object) -> str:
    """Convert `cell` to text. An error cell gives its code, such as `#REF!`."""
    return cell.value if isinstance(cell, CellError) else convert_to_text(cell)


def _load_visible_sheets(path: Path) -> list[CalamineSheet]:
    """Load the visible, non-empty sheets of the workbook at `path`, checking the size limits."""
    byte_count = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
    limits.check_size(path, byte_count, limits.MAX_LOADED_BYTES)
    with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
        visible_names = [
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible == SheetVisibleEnum.Visible
        ]
        loaded = (
            workbook.get_sheet_by_name(name, load_merged_cells=False) for name in visible_names
        )
        sheets = [sheet for sheet in loaded if sheet.end]
    for sheet in sheets:
        limits.check_column_count(path, sheet.total_width)
    return sheets
