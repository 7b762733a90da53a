"""The size, style and axes that all figures share, and their output as PDF and PNG.

The colours are safe for colour-blind readers. Lines also differ in their dashes or markers, so that
they remain distinguishable in greyscale.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter

from geobaseline.analysis.report.formatting import SIMULATED_LABEL
from geobaseline.analysis.summary_types import HumanBaseline

WIDTH_INCHES = 7  # The full width of a two-column paper.
DPI = 220
MAX_LABEL_LENGTH = 32
MAX_NARROW_LABEL_LENGTH = 24  # For a legend under one of three panels.
LEGEND_OFFSET_INCHES = 0.42

MIN_DISTANCE_KM = 0.001  # Smaller errors are drawn at this value, since the axes are logarithmic.
MAX_DISTANCE_KM = 20_040  # Half of the equator.

# Okabe and Ito's palette.
BLUE = "#0072b2"
SKY = "#56b4e9"
GREEN = "#009e73"
VERMILION = "#d55e00"
ORANGE = "#e69f00"
PURPLE = "#cc79a7"

HUMAN_LINE_STYLES: dict[HumanBaseline, dict[str, Any]] = {
    "best": {"color": BLUE, "linestyle": "--"},
    "second_best": {"color": SKY, "linestyle": "-."},
    "single": {"color": "#555555", "linestyle": ":"},
    "consensus": {"color": "black", "linestyle": "-", "linewidth": 1},
}
MACHINE_LINE_STYLE: dict[str, Any] = {"color": VERMILION, "linestyle": "-", "linewidth": 2}
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, "black")
MARKERS = "os^Dv<>P"

RC_PARAMS: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titley": 1,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.handlelength": 2.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # TrueType, because publishers reject Type 3 fonts.
    "text.parse_math": False,  # Dollar signs in a user's labels are literal.
}
_style_lock = threading.Lock()  # matplotlib's settings are global to the process.


@dataclass(frozen=True)
class Plot:
    """A captioned figure. `name` is the stem of its files, and its key in the page's template."""

    name: str
    caption: str
    figure: Figure

    @property
    def size_pixels(self) -> list[int]:
        """The width and height of the PNG file."""
        return [int(inches * DPI) for inches in self.figure.get_size_inches()]

    def save(self, output_directory: Path, simulated: bool) -> None:
        """Write the PDF and PNG files into `output_directory`, with a label if `simulated`."""
        metadata = {"Title": self.caption}
        if simulated:
            metadata["Title"] += f" {SIMULATED_LABEL}"
            top = 1 - 0.03 / self.figure.get_figheight()
            self.figure.text(
                0.995, top, SIMULATED_LABEL, ha="right", va="top", size=7, color="#a32000"
            )
        pdf_path = output_directory / f"{self.name}.pdf"
        png_path = output_directory / f"{self.name}.png"
        self.figure.savefig(pdf_path, metadata=metadata | {"CreationDate": None})
        self.figure.savefig(png_path, dpi=DPI, metadata=metadata, pil_kwargs={"compress_level": 3})


@contextmanager
def use_report_style() -> Iterator[None]:
    """Replace the user's matplotlib settings with `RC_PARAMS` while the context is active."""
    with _style_lock, matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(RC_PARAMS)
        yield


def create_panels(
    panel_count: int,
    height: float = 2,
    *,
    left: float = 0.6,
    bottom: float = 0.5,
    sharey: bool = False,
) -> tuple[Figure, Sequence[Axes]]:
    """Create a figure with `panel_count` axes side by side, which share a y-axis if `sharey`.

    The axes' `height` and the margins `left` and `bottom` are in inches. They are explicit because
    matplotlib's automatic layout renders the figure twice.
    """
    total_height = bottom + height + 0.4
    figure = Figure(figsize=(WIDTH_INCHES, total_height))
    margins = {
        "left": left / WIDTH_INCHES,
        "right": 0.975,
        "bottom": bottom / total_height,
        "top": (bottom + height) / total_height,
        "wspace": 0.15 if sharey else 0.28,
    }
    panels = figure.subplots(1, panel_count, squeeze=False, gridspec_kw=margins, sharey=sharey)
    return figure, list(panels[0])


def add_legend(axes: Axes, column_count: int = 1, title: str | None = None) -> None:
    """Add a legend with `column_count` columns and an optional `title` below `axes`."""
    # The lines are passed explicitly, or matplotlib would hide labels that start with "_".
    lines = axes.get_lines()
    labels = [str(line.get_label()) for line in lines]
    if column_count == 1:
        labels = [truncate_label(label, MAX_NARROW_LABEL_LENGTH) for label in labels]
    anchor = (0.5, -LEGEND_OFFSET_INCHES * axes.figure.dpi / axes.bbox.height)
    axes.legend(
        lines, labels, loc="upper center", bbox_to_anchor=anchor, ncols=column_count, title=title
    )


def set_log_scale(axis: Axis, values: Sequence[float] = (), max_ticks: int = 5) -> None:
    """Give `axis` a logarithmic scale with decimal labels, which spans any `values`.

    A narrow range gets ticks between the powers of ten, so that there are at least two. A wide
    range gets at most `max_ticks`.
    """
    name = axis.axis_name  # type: ignore[attr-defined]
    axis.axes.set(**{f"{name}scale": "log"})
    mantissas: tuple[int, ...] = (1,)
    if len(values):
        low, high = max(np.min(values), 0.001) / 1.6, max(np.max(values), 0.001) * 1.6
        axis.axes.set(**{f"{name}lim": (low, high)})
        mantissas = (1, 2, 5) if high / low < 20 else (1, 3) if high / low < 150 else (1,)
    tick_limit = max_ticks if mantissas == (1,) else 20
    axis.set_major_locator(LogLocator(subs=mantissas, numticks=tick_limit))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))


def configure_curve_axes(axes: Axes, title: str) -> None:
    """Set up `axes`, with `title`, for the cumulative distribution of errors."""
    set_log_scale(axes.xaxis)
    axes.set(xlim=(0.01, MAX_DISTANCE_KM), ylim=(0, 1.02), xlabel="Error, km", title=title)
    position = axes.get_position()
    axes.set_xticks([0.1, 10, 1000] if position.width < 0.5 else 10.0 ** np.arange(-2, 5))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if position.x0 < 0.2:  # Only the leftmost panel has a y-axis label.
        axes.set_ylabel("Placed within that error")


def truncate_label(label: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Return `label` on one line, shortened with an ellipsis to `max_length` characters."""
    label = " ".join(label.split())
    return label if len(label) <= max_length else f"{label[: max_length - 1]}…"
