"""Prevents CSV injection: spreadsheets evaluating a cell's text as a formula.

Such text gets a leading apostrophe when it is written, which is removed when it is read.
"""

import pandas as pd

_FORMULA = r"['\s]*[=+@＝＋＠－-]"
_NUMBER = r"-[0-9]+(\.[0-9]+)?"


def escape_formulas(text: pd.Series) -> pd.Series:
    """Prefix an apostrophe to each cell of `text` that could be evaluated as a formula."""
    return text.mask(text.str.match(_FORMULA) & ~text.str.fullmatch(_NUMBER), "'" + text)


def unescape_formulas(text: pd.Series) -> pd.Series:
    """Reverse `escape_formulas` on `text`, and unwrap cells of the form `="006"`."""
    if text.str.startswith('="').any():  # Other programs protect leading zeros this way.
        text = text.str.replace('^="([^"]*)"$', r"\1", regex=True)
    if text.str.startswith("'").any():
        text = text.str.replace(f"^'({_FORMULA})", r"\1", regex=True)
    return text
