"""Selects the reader for a file's format."""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from geobaseline.corpus.tables import (
    dataframes,
    delimited,
    flickr,
    json_files,
    limits,
    placing_task,
    workbook,
    yfcc,
)
from geobaseline.corpus.tables.builder import TableBuilder
from geobaseline.corpus.tables.columns import TableSchema
from geobaseline.corpus.tables.streams import get_format_suffix, open_file, translate_read_errors

READERS: dict[str, Callable[[Path, TableSchema], TableBuilder]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), delimited.read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), workbook.read_workbook),
    **dict.fromkeys((".parquet", ".pq"), dataframes.read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson"), json_files.read_json_lines),
    **dict.fromkeys((".json", ".geojson"), json_files.read_json_document),
    ".xml": flickr.read_xml,
}


def is_table(path: Path) -> bool:
    """Check whether a file's name identifies a table.

    Args:
        path: The file. Placing Task and YFCC100M files are recognized even without a suffix.

    Returns:
        True if the name has a table format's suffix, or is that of a benchmark file.
    """
    if suffix := get_format_suffix(path):
        return suffix in READERS
    has_benchmark_name = placing_task.TABLE_NAME.search(path.name) or re.match(
        "yfcc", path.name, re.IGNORECASE
    )
    return bool(has_benchmark_name) and not path.is_dir()


def read_source(source: dataframes.TableSource, schema: TableSchema) -> TableBuilder:
    """Read the columns of `schema` from `source`. Unknown suffixes are read as delimited text."""
    if isinstance(source, pd.DataFrame):
        return dataframes.read_data_frame(source, schema)
    path = dataframes.get_source_name(source)
    with translate_read_errors(path):
        limits.check_size(path, path.stat().st_size)
        reader = READERS.get(get_format_suffix(path), delimited.read_delimited)
        if reader is delimited.read_delimited:
            with open_file(path) as stream:
                if yfcc.is_record(stream.readline(limits.MAX_LINE_CHARACTERS)):
                    reader = flickr.read_yfcc
        return reader(path, schema)
