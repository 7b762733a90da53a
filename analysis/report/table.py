"""A table of the report, which is rendered on the page and saved as CSV and LaTeX."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from geobaseline.analysis.report.formatting import SIMULATED_LABEL, format_interval
from geobaseline.corpus.tables import write_table

LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # Without braces, a preceding `\\` would parse these as its options.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
    }
)
LATEX_MAX_CELL_LENGTH = 40  # A text column with more characters in any cell is wrapped.
LATEX_ROWS_PER_PAGE = 45

type Row = Mapping[str, Any]
"""Unformatted values by column key. Keys that match no column are ignored."""


class Cell(NamedTuple):
    """A formatted value, and its formatted interval or ""."""

    value: str
    interval: str = ""


@dataclass(frozen=True)
class Column:
    """One column of a table.

    Attributes:
        key: The key of its value in each row, and its name in the CSV file.
        heading: Its name on the page and in LaTeX.
        formatter: Formats a number, or None for a missing one. A text column has no formatter.
        has_interval: Whether each row has an interval for it, at `row["ci95"][key]`.
    """

    key: str
    heading: str
    formatter: Callable[[Any], str] | None = None
    has_interval: bool = False

    def format_cell(self, row: Row) -> Cell:
        """Format this column's value and interval in `row`."""
        value = row.get(self.key)
        if not self.formatter:
            return Cell(value or "")
        if not self.has_interval:
            return Cell(self.formatter(value))
        return Cell(self.formatter(value), format_interval(self.get_interval(row), self.formatter))

    def get_interval(self, row: Row) -> Sequence[float | None]:
        """Return the lower and upper limit of this column's interval in `row`."""
        return row.get("ci95", {}).get(self.key, (None, None))


@dataclass(frozen=True)
class Table:
    """A captioned table. `name` is the stem of its files, and its key in the page's template."""

    name: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Row]

    @cached_property
    def cells(self) -> list[list[Cell]]:
        """The formatted cells of each row."""
        return [[column.format_cell(row) for column in self.columns] for row in self.rows]

    def save(self, output_directory: Path, simulated: bool) -> None:
        """Write the CSV and LaTeX files into `output_directory`, with a label if `simulated`."""
        write_table(self._build_frame(simulated), output_directory / f"{self.name}.csv")
        latex_path = output_directory / f"{self.name}.tex"
        latex_path.write_text(self._render_latex(simulated), encoding="utf-8")

    def _build_frame(self, simulated: bool) -> pd.DataFrame:
        """Return the unrounded values, with a column for each limit, and one if `simulated`."""
        values = {}
        for column in self.columns:
            values[column.key] = [row.get(column.key) for row in self.rows]
            if column.has_interval:
                intervals = [column.get_interval(row) for row in self.rows]
                values[f"{column.key}_low"] = [low for low, _ in intervals]
                values[f"{column.key}_high"] = [high for _, high in intervals]
        frame = pd.DataFrame(values)
        return frame.assign(simulated=True) if simulated else frame

    def _render_latex(self, simulated: bool) -> str:
        """Render one float per page of rows, each scaled down to the line width if necessary.

        If `simulated`, the caption says so.
        """
        body = [
            [
                escape_latex(f"{value} ({interval})" if interval else value)
                for value, interval in row
            ]
            for row in self.cells
        ]
        max_lengths = [max(map(len, cells)) for cells in zip(*body, strict=True)]
        alignment = "".join(
            "r" if column.formatter else "p{6cm}" if length > LATEX_MAX_CELL_LENGTH else "l"
            for column, length in zip(self.columns, max_lengths, strict=True)
        )
        caption = escape_latex(f"{self.caption} {SIMULATED_LABEL}" if simulated else self.caption)
        headings = [escape_latex(column.heading) for column in self.columns]
        lines = [r"% Needs \usepackage{booktabs,graphicx}"]
        for start in range(0, len(body), LATEX_ROWS_PER_PAGE):
            lines += [
                r"\begin{table}",
                r"\centering\small",
                rf"\caption{{{caption}{' Continued.' if start else ''}}}",
                rf"\label{{tab:{self.name}{f'-{start}' if start else ''}}}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{alignment}}}",
                r"\toprule",
                " & ".join(headings) + r" \\",
                r"\midrule",
                *(" & ".join(row) + r" \\" for row in body[start : start + LATEX_ROWS_PER_PAGE]),
                r"\bottomrule",
                r"\end{tabular}}",
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"


def escape_latex(text: str) -> str:
    """Escape `text` so that LaTeX prints it literally, on one line."""
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(LATEX_ESCAPES)
