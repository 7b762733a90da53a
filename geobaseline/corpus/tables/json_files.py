"""Reads JSON Lines, JSON arrays of records, and GeoJSON points."""

import io
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from geobaseline.core.errors import InputError
from geobaseline.corpus.tables import limits
from geobaseline.corpus.tables.builder import BATCH_ROWS, TableBuilder, convert_to_text
from geobaseline.corpus.tables.columns import TableSchema
from geobaseline.corpus.tables.streams import open_text, read_lines

# Numbers are decoded as strings, so that a long id keeps every digit.
decode_json = json.JSONDecoder(parse_float=str, parse_int=str).decode


def read_json_lines(path: Path, schema: TableSchema) -> TableBuilder:
    """Read the columns of `schema` from `path`, which holds JSON Lines or else a JSON array."""
    with open_text(path) as text:
        start = text.read(limits.MAX_LINE_CHARACTERS).lstrip()
    if not start:
        raise InputError(t"{path} is empty.")
    return read_json_document(path, schema) if start[0] == "[" else _parse_json_lines(path, schema)


def _parse_json_lines(path: Path, schema: TableSchema) -> TableBuilder:
    """Read the columns of `schema` from `path`, with one record per line."""
    builder = TableBuilder(path)

    def decode_lines(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
        for row_number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield row_number, decode_json(line)
            except (ValueError, RecursionError) as error:
                builder.add_problem(row_number, f"it is not JSON ({_get_error_message(error)})")

    with open_text(path) as text:
        return _add_records(builder, decode_lines(read_lines(path, text)), schema)


def read_json_document(path: Path, schema: TableSchema) -> TableBuilder:
    """Read the columns of `schema` from the JSON array or GeoJSON document at `path`."""
    limits.check_size(path, path.stat().st_size, limits.MAX_LOADED_BYTES)
    source = io.StringIO()
    with open_text(path) as text:
        while source.write(text.read(limits.MAX_LINE_CHARACTERS)):  # It may be compressed.
            limits.check_size(path, source.tell(), limits.MAX_LOADED_BYTES)
    try:
        document = decode_json(source.getvalue())
    except (ValueError, RecursionError) as error:
        if _get_error_message(error) == "Extra data":  # JSON Lines in a `.json` file.
            return _parse_json_lines(path, schema)
        line = getattr(error, "lineno", 1)
        raise InputError(
            t"{path}, line {line}: it is not JSON ({_get_error_message(error)})."
        ) from None
    records = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(records, list):
        raise InputError(t"{path} holds neither a list of records nor GeoJSON features.")
    return _add_records(TableBuilder(path), enumerate(records, 1), schema)


def _get_error_message(error: Exception) -> str:
    """Return the message of a JSON decoding `error`. A `RecursionError` has none."""
    return getattr(error, "msg", "nested too deeply")


def _add_records(
    builder: TableBuilder, records: Iterable[tuple[int, Any]], schema: TableSchema
) -> TableBuilder:
    """Add the numbered `records` to `builder`, matching their keys against `schema`."""
    flat_records = _flatten_records(builder, records, schema)
    headings: dict[str, None] = {}
    while batch := list(islice(flat_records, BATCH_ROWS)):
        headings |= dict.fromkeys(key for _, record in batch for key in record)
        builder.headings = keys = list(headings)
        builder.add_columns(
            [row_number for row_number, _ in batch],
            {
                name: pa.array([convert_to_text(record.get(keys[index])) for _, record in batch])
                for name, index in schema.locate_columns(keys, builder.path).items()
            },
        )
    if not headings:  # A file without records is an empty table, not one with missing columns.
        builder.add_rows([], dict.fromkeys(("id", "worker", "lat", "lon"), 0))
    return builder.concatenate_batches()


def _flatten_records(
    builder: TableBuilder, records: Iterable[tuple[int, Any]], schema: TableSchema
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield `records` with GeoJSON points flattened. Invalid ones are reported to `builder`."""
    for row_number, record in records:
        match record:
            case {"type": "Feature", "geometry": {"type": "Point", "coordinates": [lon, lat, *_]}}:
                yield row_number, _get_feature_properties(record, schema) | {"lat": lat, "lon": lon}
            case {"type": "Feature", "geometry": None}:
                yield (
                    row_number,
                    _get_feature_properties(record, schema) | {"lat": None, "lon": None},
                )
            case {"type": "Feature"}:
                builder.add_problem(row_number, "the feature's geometry is not a point")
            case dict():
                yield row_number, record
            case _:
                builder.add_problem(
                    row_number, 'it is not a record such as {"id": …, "lat": …, "lon": …}'
                )


def _get_feature_properties(feature: dict[str, Any], schema: TableSchema) -> dict[str, Any]:
    """Return the id and properties of `feature`, except those that are coordinates in `schema`."""
    raw_properties = feature.get("properties")
    properties = dict(raw_properties) if isinstance(raw_properties, dict) else {}
    names = {key: schema.match_heading(key) for key in properties}
    if "id" in feature and "id" not in names.values():
        properties["id"] = feature["id"]
    return {key: value for key, value in properties.items() if names.get(key) not in ("lat", "lon")}
