"""Reads typed, columnar sources: pandas data frames and Parquet files."""

from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from geobaseline.core.errors import InputError
from geobaseline.corpus.tables import limits
from geobaseline.corpus.tables.builder import TableBuilder, convert_to_text
from geobaseline.corpus.tables.columns import TableSchema


class DataFrameLike(Protocol):
    """A pandas data frame, for type checkers.

    pandas ships no type information, so an annotation with `pd.DataFrame` would accept any value.
    """

    @property
    def iloc(self) -> Any: ...


type TableSource = Path | str | DataFrameLike


def get_source_name(source: TableSource) -> Path:
    """Return the name of a table source, for messages and for resolving relative paths.

    Args:
        source: A path or a data frame.

    Returns:
        The path. For a data frame, a label whose parent is the working directory.
    """
    return Path(source if isinstance(source, str | PathLike) else "The data frame")


def read_data_frame(frame: pd.DataFrame, schema: TableSchema) -> TableBuilder:
    """Read the columns of `schema` from `frame`.

    Row numbers are the index if it consists of unique integers, and otherwise start at 0.
    """
    has_integer_index = pd.api.types.is_integer_dtype(frame.index) and frame.index.is_unique
    row_numbers = frame.index if has_integer_index else np.arange(len(frame))
    frame = frame.reset_index(drop=frame.index.name in (None, *frame.columns))
    builder = TableBuilder(get_source_name(frame), headings=list(map(str, frame.columns)))
    column_indexes = schema.locate_columns(builder.headings, builder.path)
    builder.add_columns(
        row_numbers,
        {
            name: _convert_series(name, frame.iloc[:, index])
            for name, index in column_indexes.items()
        },
    )
    return builder.concatenate_batches()


def _convert_series(name: str, values: pd.Series) -> pa.Array:
    """Convert `values` to text, or to floats if they are numeric and `name` is a coordinate."""
    if name in ("lat", "lon") and pd.api.types.is_numeric_dtype(values):
        return pa.array(values.astype(float), pa.float64(), from_pandas=True)
    if isinstance(values.dtype, pd.StringDtype):
        return pa.array(values, pa.large_string())
    objects = values.astype(object).where(values.notna(), None)
    cell_values = (list(value) if pd.api.types.is_list_like(value) else value for value in objects)
    return pa.array(map(convert_to_text, cell_values), pa.large_string())


def read_parquet(path: Path, schema: TableSchema) -> TableBuilder:
    """Read the columns of `schema` from the Parquet file at `path`, in batches."""
    try:
        # Given a path instead of a stream, Arrow would repeat it in its error messages.
        with path.open("rb") as stream, pyarrow.parquet.ParquetFile(stream) as file:
            limits.check_row_count(path, file.metadata.num_rows)
            header = file.schema_arrow.names
            headings_by_name = {
                name: header[index] for name, index in schema.locate_columns(header, path).items()
            }
            builder = TableBuilder(path, headings=header)
            batches = file.iter_batches(columns=list(headings_by_name.values()))
            row_number = 1
            for batch in batches if file.metadata.num_rows else [file.read()]:
                converted = {
                    name: _convert_arrow_array(name, batch[heading])
                    for name, heading in headings_by_name.items()
                }
                builder.add_columns(np.arange(row_number, row_number + batch.num_rows), converted)
                row_number += batch.num_rows
    except pa.ArrowException as error:
        raise InputError(t"{path} cannot be read as Parquet: {error}") from None
    return builder.concatenate_batches()


def _convert_arrow_array(name: str, values: pa.Array) -> pa.Array:
    """Convert list and float `values` to text, except floats whose `name` is a coordinate."""
    if pa.types.is_floating(values.type):
        if name in ("lat", "lon"):
            return values.cast(pa.float64())
        return pa.array(map(convert_to_text, values.to_pylist()), pa.large_string())
    if pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        return pc.binary_join(values.cast(pa.list_(pa.string())), ",")
    return values
