"""Draws the figures that compare the workers with the systems."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from geobaseline.analysis.comparison import Comparison
from geobaseline.analysis.report.comparison_tables import list_human_accuracies
from geobaseline.analysis.report.formatting import GROUND_TRUTH_NOTE, get_human_labels
from geobaseline.analysis.report.plotting import (
    BLUE,
    HUMAN_LINE_STYLES,
    MACHINE_LINE_STYLE,
    MAX_DISTANCE_KM,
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
    ConditionSummary,
    ScoredAccuracy,
    Statistics,
)
from geobaseline.core.formatting import format_number
from geobaseline.corpus.conditions import CONDITIONS, ConditionName

CURVE_KM = np.geomspace(0.01, MAX_DISTANCE_KM, 400)


class Competitor(NamedTuple):
    """A human baseline or a system, as one row of the figure of medians."""

    label: str
    is_machine: bool


def draw_comparison_figures(
    statistics: Statistics, comparisons: Mapping[ConditionName, Comparison]
) -> Iterator[Plot]:
    """Yield each comparison figure for which `statistics` has data.

    `comparisons` provides the individual errors for the error curves.
    """
    scored_conditions = {
        name: condition
        for name, condition in statistics["conditions"].items()
        if condition["n"] or condition["machines"]
    }
    if scored_conditions:
        yield _draw_error_curves(scored_conditions, comparisons)
        yield _draw_medians(scored_conditions)
    multi_worker_conditions = {
        name: condition
        for name, condition in scored_conditions.items()
        if len(condition["by_workers"]) > 1
    }
    if multi_worker_conditions:
        yield _draw_accuracy_by_workers(multi_worker_conditions)


def _draw_error_curves(
    conditions: ConditionSummaries, comparisons: Mapping[ConditionName, Comparison]
) -> Plot:
    is_single_panel = len(conditions) == 1
    height, bottom = (2.6, 0.9) if is_single_panel else (2, 1.4)
    figure, panels = create_panels(len(conditions), height, bottom=bottom, sharey=True)
    for axes, (name, condition) in zip(panels, conditions.items(), strict=True):
        comparison, labels = comparisons[name], get_human_labels(condition)
        curves = [
            (labels[baseline], errors.errors_km, HUMAN_LINE_STYLES[baseline])
            for baseline, errors in comparison.humans.items()
        ]
        if system := comparison.primary_system:
            machine_km = comparison.get_machine_errors(system).errors_km
            curves.append((truncate_label(system), machine_km, MACHINE_LINE_STYLE))
        for label, errors_km, style in curves:
            if errors_km.size:
                counts = np.searchsorted(np.sort(errors_km), CURVE_KM, side="right")
                axes.plot(CURVE_KM, counts / errors_km.size, label=label, **style)
        configure_curve_axes(axes, _format_panel_title(name, len(comparison.items)))
        add_legend(axes, column_count=3 if is_single_panel else 1)
        axes.axvline(comparison.success_km, color="#999999", linewidth=0.6, zorder=1)
    caption = (
        "Error curves of people and of each condition's primary system. The upright line is the "
        f"threshold of success. {GROUND_TRUTH_NOTE}"
    )
    return Plot("error-curves", caption, figure)


def _draw_medians(conditions: ConditionSummaries) -> Plot:
    """Draw a panel for each of the `conditions`, with one row per human baseline and system."""
    accuracies = {name: _collect_accuracies(condition) for name, condition in conditions.items()}
    competitors = dict.fromkeys(key for panel in accuracies.values() for key in panel)
    rows = sorted(competitors, key=lambda competitor: competitor.is_machine)
    labels = [truncate_label(competitor.label) for competitor in rows]
    left = 0.3 + 0.07 * max(map(len, labels))
    figure, panels = create_panels(len(conditions), 0.19 * len(rows) + 0.1, left=left, sharey=True)
    for axes, name in zip(panels, conditions, strict=True):
        plotted_km: list[float] = []
        for competitor, accuracy in accuracies[name].items():
            plotted_km += _draw_median(axes, rows.index(competitor), competitor, accuracy)
        set_log_scale(axes.xaxis, plotted_km or [1, MAX_DISTANCE_KM])
        title = CONDITIONS[name].report_label
        axes.set(xlabel="Median error, km", title=title, ylim=(len(rows) - 0.4, -0.6))
        axes.tick_params(axis="x", labelsize=7)
    panels[0].set_yticks(range(len(rows)), labels)
    caption = "Median errors of people (circles) and all systems (squares), with 95% intervals."
    return Plot("medians", f"{caption} {GROUND_TRUTH_NOTE}", figure)


def _collect_accuracies(condition: ConditionSummary) -> dict[Competitor, ScoredAccuracy]:
    accuracies = {
        Competitor(label, is_machine=False): accuracy
        for label, accuracy in list_human_accuracies(condition)
    }
    for system, machine in condition["machines"].items():
        accuracies[Competitor(system, is_machine=True)] = machine
    return accuracies


def _draw_median(
    axes: Axes, row_index: int, competitor: Competitor, accuracy: ScoredAccuracy
) -> Sequence[float]:
    """Draw the median and interval of `accuracy` at `row_index`, and return the plotted values."""
    median_km = accuracy["median_km"]
    if median_km is None:
        transform = axes.get_yaxis_transform()
        note = "half or more missing"
        axes.text(0.98, row_index, note, transform=transform, ha="right", va="center", size=7)
        return []
    low_km, high_km = accuracy["ci95"]["median_km"]
    if low_km is None:
        low_km = high_km = median_km
    else:
        high_km = high_km or MAX_DISTANCE_KM
    values_km = np.maximum([low_km, median_km, high_km], MIN_DISTANCE_KM)
    colour, marker = (VERMILION, "s") if competitor.is_machine else (BLUE, "o")
    axes.plot(values_km, [row_index] * 3, markevery=[1], color=colour, marker=marker)
    return values_km.tolist()


def _draw_accuracy_by_workers(conditions: ConditionSummaries) -> Plot:
    is_single_panel = len(conditions) == 1
    bottom = 0.75 if is_single_panel else 1.05
    figure, panels = create_panels(len(conditions), 1.8, left=0.7, bottom=bottom)
    for axes, (name, condition) in zip(panels, conditions.items(), strict=True):
        points = condition["by_workers"]
        worker_counts = [point["workers"] for point in points]
        best_km = [max(point["best"]["median_km"], MIN_DISTANCE_KM) for point in points]
        consensus_km = [max(point["consensus"]["median_km"], MIN_DISTANCE_KM) for point in points]
        best_style, consensus_style = HUMAN_LINE_STYLES["best"], HUMAN_LINE_STYLES["consensus"]
        axes.plot(worker_counts, best_km, label="Best (truth in hand)", marker="s", **best_style)
        axes.plot(worker_counts, consensus_km, label="Consensus", marker="o", **consensus_style)
        plotted_km = best_km + consensus_km
        system, machine_km = condition["primary_system"], points[0]["machine_median_km"]
        if system and machine_km:
            axes.axhline(machine_km, label=truncate_label(system), **MACHINE_LINE_STYLE)
            plotted_km.append(machine_km)
        set_log_scale(axes.yaxis, plotted_km)
        title = _format_panel_title(name, points[0]["n"])
        axes.set(xlabel="Workers on an item", xticks=worker_counts, title=title)
        add_legend(axes, column_count=3 if is_single_panel else 1)
    panels[0].set_ylabel("Median error, km")
    caption = "Accuracy against the number of workers, on the items that have enough answers."
    return Plot("accuracy-by-workers", caption, figure)


def _format_panel_title(condition: ConditionName, item_count: int) -> str:
    return f"{CONDITIONS[condition].report_label} (n = {format_number(item_count)})"
