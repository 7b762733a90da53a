"""Reads and writes tables of items, answers and predictions, in many formats and dialects."""

from geobaseline.corpus.tables.dataframes import TableSource, get_source_name
from geobaseline.corpus.tables.formats import is_table
from geobaseline.corpus.tables.ids import check_ids
from geobaseline.corpus.tables.readers import read_answers, read_items, read_predictions
from geobaseline.corpus.tables.table import Table
from geobaseline.corpus.tables.writers import get_writer, write_table

__all__ = [
    "Table",
    "TableSource",
    "check_ids",
    "get_source_name",
    "get_writer",
    "is_table",
    "read_answers",
    "read_items",
    "read_predictions",
    "write_table",
]
