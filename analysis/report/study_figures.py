"""Draws the figures on the qualification test and the training data."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, LogNorm

from geobaseline.analysis.accuracy_breakdowns import DENSITY_BAND_LABELS, build_density_grid
from geobaseline.analysis.report.formatting import format_significant
from geobaseline.analysis.report.plotting import (
    BLUE,
    COLOURS,
    MARKERS,
    MIN_DISTANCE_KM,
    VERMILION,
    Plot,
    add_legend,
    configure_curve_axes,
    create_panels,
    set_log_scale,
    truncate_label,
)
from geobaseline.analysis.summary_types import (
    ConditionSummaries,
    QualificationSummary,
    Statistics,
)
from geobaseline.core.formatting import format_count, format_number
from geobaseline.corpus.outlines import load_country_rings

MIN_BAND_SIZE = 5  # A density band with fewer items is too noisy to draw. The table includes it.
OUTLINE_DEGREES = 0.4  # Finer detail is invisible at this size, and would only enlarge the PDF.


def draw_study_figures(statistics: Statistics, training: pd.DataFrame | None) -> Iterator[Plot]:
    """Yield each figure for which `statistics` or the `training` items have data."""
    if qualification := statistics["qualification"]:
        yield _draw_qualification_items(qualification)
        if qualification["times"]:
            yield _draw_qualification_times(qualification)
    if training is not None and len(training):
        yield _draw_density_map(training)
    banded_conditions = {
        name: condition
        for name, condition in statistics["conditions"].items()
        if condition["by_density"]
    }
    if banded_conditions:
        yield _draw_accuracy_by_density(banded_conditions)


def _draw_qualification_items(qualification: QualificationSummary) -> Plot:
    items = pd.DataFrame(qualification["items"])
    medians_km = items.pivot(index="id", columns="cohort", values="median_km")
    medians_km = medians_km.astype(float).clip(lower=MIN_DISTANCE_KM)
    labels = [truncate_label(item_id) for item_id in medians_km.index]
    left = max(0.3 + 0.07 * max(map(len, labels)), 0.7)
    height = min(0.2 * len(labels) + 0.1, 8)
    bottom = 0.6 + 0.17 * math.ceil(len(medians_km.columns) / 3)
    figure, [axes] = create_panels(1, height, left=left, bottom=bottom)
    for cohort_index, cohort in enumerate(medians_km):
        worker_count = qualification["cohort_sizes"][cohort]
        axes.plot(
            medians_km[cohort],
            range(len(labels)),
            MARKERS[cohort_index % len(MARKERS)],
            color=COLOURS[cohort_index % len(COLOURS)],
            markerfacecolor="none" if cohort_index else COLOURS[0],
            markersize=5,
            label=f"{truncate_label(cohort)} ({format_count(worker_count, 'worker')})",
        )
    add_legend(axes, column_count=3)
    pass_km = qualification["pass_km"]
    axes.axvline(pass_km, color="#777777", linewidth=0.8, zorder=1)
    set_log_scale(axes.xaxis, [pass_km, *medians_km.stack().dropna()], max_ticks=9)
    axes.set(xlabel="Median error, km", title="Qualification items", ylim=(len(labels) - 0.4, -0.6))
    axes.set_yticks(range(len(labels)), labels)
    caption = (
        "Each cohort's median error on each qualification item. "
        f"The upright line is the pass mark of {format_significant(pass_km)} km."
    )
    return Plot("qualification-items", caption, figure)


def _draw_qualification_times(qualification: QualificationSummary) -> Plot:
    workers = pd.DataFrame(qualification["times"])
    seconds = workers["median_seconds"].clip(lower=0.1)
    errors_km = workers["median_km"].clip(lower=MIN_DISTANCE_KM)
    figure, [axes] = create_panels(1, 2.2, left=0.7, bottom=0.75)
    for mask, label, marker, colour in [
        (workers["passed"], "Passed", "o", BLUE),
        (~workers["passed"], "Failed", "x", VERMILION),
    ]:
        axes.plot(seconds[mask], errors_km[mask], marker, color=colour, alpha=0.8, label=label)
    add_legend(axes, column_count=2)
    set_log_scale(axes.xaxis, seconds)
    set_log_scale(axes.yaxis, errors_km, max_ticks=8)
    axes.set(xlabel="Median time an item, s", ylabel="Median error, km", title="Qualification")
    caption = "Time against accuracy in the qualification, a mark for each worker."
    if (correlation := qualification["time_error_correlation"]) is not None:
        caption += f" Spearman's correlation of time with error is {correlation:.2f}."
    return Plot("qualification-time", caption, figure)


def _draw_density_map(training: pd.DataFrame) -> Plot:
    grid = build_density_grid(training)
    rows, columns = np.nonzero(grid)
    order = np.argsort(grid[rows, columns], kind="stable")  # The densest cells are drawn on top.
    rows, columns = rows[order], columns[order]
    figure, [axes] = create_panels(1, 3.3, left=0.15, bottom=0.55)
    rings = [
        _simplify_ring(ring) for ring in load_country_rings() if np.ptp(ring, axis=0).max() > 1
    ]
    axes.add_collection(LineCollection(rings, colors="#b5b5b5", linewidths=0.3, zorder=0))
    cells = axes.scatter(
        columns - 179.5,
        rows - 89.5,
        c=grid[rows, columns],
        s=3 if rows.size > 500 else 10,
        marker="s",
        linewidths=0,
        cmap=ListedColormap(_sample_colormap(64)),
        norm=LogNorm(1, max(grid.max(), 10)),
        rasterized=rows.size > 5000,
    )
    axes.set(xlim=(-180, 180), ylim=(-90, 90), title=format_count(len(training), "training item"))
    axes.set_axis_off()
    colorbar_axes = figure.add_axes((0.3, 0.1, 0.4, 0.02))
    colorbar = figure.colorbar(cells, colorbar_axes, orientation="horizontal")
    set_log_scale(colorbar.ax.xaxis)
    colorbar.set_label("Items in a cell of one degree")
    caption = "Where the training items lie. Made with Natural Earth."
    return Plot("training-density", caption, figure)


def _simplify_ring(ring: np.ndarray) -> np.ndarray:
    """Drop each vertex of `ring` that is in the same `OUTLINE_DEGREES` cell as the one before."""
    keep_mask = np.diff(np.round(ring / OUTLINE_DEGREES), axis=0, prepend=np.nan).any(axis=1)
    return ring[keep_mask]


def _draw_accuracy_by_density(conditions: ConditionSummaries) -> Plot:
    column_count = 4 if len(conditions) == 1 else 1
    band_count = max(len(condition["by_density"]) for condition in conditions.values())
    bottom = 0.75 + 0.155 * math.ceil(band_count / column_count)
    figure, panels = create_panels(len(conditions), bottom=bottom, sharey=True)
    colours = _sample_colormap(len(DENSITY_BAND_LABELS))
    for axes, (name, condition) in zip(panels, conditions.items(), strict=True):
        bands = condition["by_density"]
        min_size = min(MIN_BAND_SIZE, max(band["machine"]["n"] for band in bands))
        for band in bands:
            label, accuracy = band["training_items"], band["machine"]
            if accuracy["n"] < min_size:
                continue
            band_index = DENSITY_BAND_LABELS.index(label)
            axes.plot(
                [float(km) for km in accuracy["within_km"]],
                np.array([*accuracy["within_km"].values()], float),
                color=colours[band_index],
                marker=MARKERS[band_index],
                markersize=3,
                linewidth=1,
                label=f"{label} (n = {format_number(accuracy['n'])})",
            )
        system_label = truncate_label(condition["primary_system"] or "")
        configure_curve_axes(axes, f"{system_label} ({name})")
        add_legend(axes, column_count, title="Training items in the cell")
    caption = (
        "Each primary system's accuracy, by the training items in the truth's one-degree cell."
    )
    return Plot("accuracy-by-density", caption, figure)


def _sample_colormap(colour_count: int) -> np.ndarray:
    """Return `colour_count` colours from light to dark, without the yellow that prints faintly."""
    return colormaps["viridis"](np.linspace(0.85, 0, colour_count))
