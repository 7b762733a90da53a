"""Tests of the Arrow-based CSV parser, with the standard library's as the reference."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geobaseline.corpus.tables.csv_parser import parse_block, parse_row_lists


def normalize_rows(rows):
    """Strip the cells of `rows`, and drop the rows that are blank."""
    return [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]


@given(st.text('ab,; "\né\ufeff'), st.sampled_from(",; "))
def test_parse_row_lists_matches_csv_module(text, delimiter):
    expected = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    assert normalize_rows(parse_row_lists(text, delimiter)) == normalize_rows(expected)


def test_parse_block_orders_regular_and_ragged_rows():
    rows, remainder = parse_block('a,b\nc\n\nd,"e,\nf",g\nh,i\n', ",", width=2)
    assert rows.get_column(1).to_pylist() == ["b", "", "", "e,\nf", "i"]
    assert (rows.ragged_indexes.tolist(), rows.ragged_widths.tolist()) == ([1, 3], [1, 3])
    assert remainder == ""


@pytest.mark.parametrize("tail", ['c,"d\n', '"c,d\n', 'c,"d\ne,f\n', 'c,"d\ne,"f"\n'])
def test_parse_block_returns_unclosed_row_as_remainder(tail):
    rows, remainder = parse_block(f"a,b\n{tail}", ",", width=2)
    assert (len(rows), remainder) == (1, tail)
