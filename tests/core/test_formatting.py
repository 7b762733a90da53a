import numpy as np
import pytest

from geobaseline.core.formatting import format_count, format_duration, format_list, format_number


@pytest.mark.parametrize(
    ("value", "decimals", "expected"),
    [(0, 0, "0"), (1234567, 0, "1,234,567"), (1234.5, 2, "1,234.50"), (-0.26, 1, "-0.3")],
)
def test_format_number_groups_digits_and_rounds(value, decimals, expected):
    assert format_number(value, decimals) == expected


@pytest.mark.parametrize(
    ("count", "expected"),
    [(0, "0 rows"), (1, "1 row"), (1200, "1,200 rows"), (np.int64(1), "1 row")],
)
def test_format_count_pluralizes_noun(count, expected):
    assert format_count(count, "row") == expected


def test_format_count_uses_irregular_plural():
    assert format_count(2, "query", "queries") == "2 queries"


@pytest.mark.parametrize(
    ("words", "expected"), [("", ""), ("a", "a"), ("ab", "a and b"), ("abc", "a, b and c")]
)
def test_format_list_omits_serial_comma(words, expected):
    assert format_list(words) == expected
    assert format_list(words, "or") == expected.replace("and", "or")


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [(89, "89 s"), (90, "2 min"), (5400, "2 hours"), (48 * 3600, "2 days"), (1e8, "1,157 days")],
)
def test_format_duration_selects_unit(seconds, expected):
    assert format_duration(seconds) == expected
