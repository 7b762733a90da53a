"""Tests of parsing and formatting amounts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geobaseline.core.errors import InputError
from geobaseline.hits.accounting.currency import format_amount, format_decimal, parse_amount


@pytest.mark.parametrize(
    ("cents", "currency", "expected"),
    [
        (0, "USD", "USD 0.00"),
        (123_456_789, "GBP", "GBP 1,234,567.89"),
        (-150, "EUR", "EUR -1.50"),
        (150, "JPY", "JPY 1.50"),
        (150, "XYZ", "XYZ 1.50"),
    ],
)
def test_format_amount_uses_code_and_two_decimals(cents, currency, expected):
    assert format_amount(cents, currency) == expected


@given(st.integers(0, 10**11))
def test_parse_amount_inverts_formatting(cents):
    assert (
        parse_amount(format_amount(cents, "USD"), "USD")
        == parse_amount(format_decimal(cents), "USD")
        == cents
    )


@pytest.mark.parametrize(
    "raw_amount", ["2.5", " $2.50 ", "2,50", "2.50 usd", "USD\u00a02.5", "02.50"]
)
def test_parse_amount_accepts_common_formats(raw_amount):
    assert parse_amount(raw_amount, "USD") == 250


@pytest.mark.parametrize(
    "raw_amount", ["", "$", "-1", "2.505", "1e3", "NaN", "£2", "0,500", "1.2.3", "9" * 99]
)
def test_parse_amount_rejects_malformed_input(raw_amount):
    with pytest.raises(InputError):
        parse_amount(raw_amount, "USD")
