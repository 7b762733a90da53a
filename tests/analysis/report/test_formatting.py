"""Number formats of the report's page and tables."""

import pytest

from geobaseline.analysis.report.formatting import (
    format_p_statement,
    format_p_value,
    format_significant,
)


@pytest.mark.parametrize(
    ("p_value", "expected_cell", "expected_statement"),
    [(0.0009, "< 0.001", "p < 0.001"), (0.001, "0.001", "p = 0.001"), (1, "1.000", "p = 1.000")],
)
def test_p_value_formats_share_lower_limit(p_value, expected_cell, expected_statement):
    assert format_p_value(p_value) == expected_cell
    assert format_p_statement(p_value) == expected_statement


@pytest.mark.parametrize(
    ("value", "expected"),
    [(None, "–"), (0.01234, "0.0123"), (5.0, "5"), (74.84, "74.8"), (12345.6, "12,346")],
)
def test_format_significant_keeps_integer_part(value, expected):
    assert format_significant(value) == expected
