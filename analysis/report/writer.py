"""Runs the analysis and writes all of a report's files."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from geobaseline.analysis.comparison import Comparison, compare_conditions
from geobaseline.analysis.normalization import normalize_results
from geobaseline.analysis.quality import FLAG_DESCRIPTIONS
from geobaseline.analysis.report.breakdown_tables import build_breakdown_tables
from geobaseline.analysis.report.comparison_figures import draw_comparison_figures
from geobaseline.analysis.report.comparison_tables import build_comparison_tables
from geobaseline.analysis.report.findings import Finding, describe_findings
from geobaseline.analysis.report.formatting import SIMULATED_LABEL, format_significant
from geobaseline.analysis.report.gallery import build_gallery_script
from geobaseline.analysis.report.media import MediaDirectory
from geobaseline.analysis.report.methods import describe_methods, list_pretrained_systems
from geobaseline.analysis.report.output_directory import replace_report
from geobaseline.analysis.report.plotting import Plot, use_report_style
from geobaseline.analysis.report.study_figures import draw_study_figures
from geobaseline.analysis.report.study_tables import build_study_tables
from geobaseline.analysis.report.table import Table
from geobaseline.analysis.results import Results
from geobaseline.analysis.summary import summarise_results
from geobaseline.analysis.summary_types import Summary
from geobaseline.core.formatting import format_count, format_list
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.corpus.conditions import ConditionName


def write_report(
    results: Results,
    output_directory: Path,
    *,
    public: bool = False,
    progress: ProgressCallback = ignore_progress,
) -> Summary:
    """Analyse results, and replace the report in a directory.

    Args:
        results: The tables and settings to analyse.
        output_directory: Where to write the report. It is created if necessary.
        public: Whether to omit comments, exclusion reasons, and media that may not be republished.
        progress: Called with the progress of each stage.

    Returns:
        The content of the report's `summary.json`.

    Raises:
        InputError: The directory is not writable, or a file of the user's would be overwritten.
    """
    with replace_report(output_directory) as staging_directory:
        results = normalize_results(results)
        if public:
            results = _remove_free_text(results)
        comparisons = compare_conditions(results)
        statistics = summarise_results(results, comparisons, progress)
        findings = describe_findings(statistics)
        summary: Summary = {
            **statistics,
            "public": public,
            "findings": [*([SIMULATED_LABEL] if results.simulated else []), *map(str, findings)],
            "methods": describe_methods(statistics, results.recruitment_channels),
        }
        summary_json = json.dumps(summary, indent=2, allow_nan=False)
        _write_text(staging_directory / "summary.json", f"{summary_json}\n")

        tables = _save_tables(summary, staging_directory / "tables")
        plots = _save_figures(
            results, comparisons, summary, staging_directory / "figures", progress
        )
        media = MediaDirectory(staging_directory, output_directory, public, progress)
        gallery_script = build_gallery_script(results, comparisons, summary, media)
        _save_assets(gallery_script, staging_directory / "assets")
        _write_text(
            staging_directory / "index.html", _render_page(summary, findings, tables, plots)
        )
    return summary


def _remove_free_text(results: Results) -> Results:
    exclusions = results.exclusions
    return dataclasses.replace(
        results,
        answers=results.answers.assign(comment=""),
        exclusions=None if exclusions is None else exclusions.drop(columns="reason"),
    )


def _save_tables(summary: Summary, output_directory: Path) -> dict[str, Table]:
    """Save each non-empty table of `summary` in `output_directory`, and return them by name."""
    all_tables = [
        *build_comparison_tables(summary),
        *build_breakdown_tables(summary["conditions"]),
        *build_study_tables(summary),
    ]
    tables = {table.name: table for table in all_tables if table.rows}
    for table in tables.values():
        table.save(output_directory, summary["simulated"])
    return tables


def _save_figures(
    results: Results,
    comparisons: Mapping[ConditionName, Comparison],
    summary: Summary,
    output_directory: Path,
    progress: ProgressCallback,
) -> dict[str, Plot]:
    output_directory.mkdir()
    with use_report_style():
        plots = [
            *draw_comparison_figures(summary, comparisons),
            *draw_study_figures(summary, results.training),
        ]
        for completed_count, plot in enumerate(plots, start=1):
            plot.save(output_directory, summary["simulated"])
            progress("Drawing the figures", completed_count, len(plots))
    return {plot.name: plot for plot in plots}


def _save_assets(gallery_script: str, output_directory: Path) -> None:
    output_directory.mkdir()
    static_files = files("geobaseline.static")
    for asset in (static_files / "report").iterdir():
        (output_directory / asset.name).write_bytes(asset.read_bytes())
    countries_json = (static_files / "map" / "countries.json").read_text(encoding="utf-8")
    countries_script = f"const COUNTRIES = JSON.parse({json.dumps(countries_json)});\n"
    _write_text(output_directory / "countries.js", countries_script)
    _write_text(output_directory / "cases.js", gallery_script)


def _render_page(
    summary: Summary,
    findings: Sequence[Finding],
    tables: Mapping[str, Table],
    plots: Mapping[str, Plot],
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("geobaseline.templates", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("index.html").render(
        summary=summary,
        findings=findings,
        tables=tables,
        plots=plots,
        pretrained_systems=list_pretrained_systems(summary),
        flag_descriptions=FLAG_DESCRIPTIONS,
        simulated_label=SIMULATED_LABEL,
        format_count=format_count,
        format_list=format_list,
        format_significant=format_significant,
    )


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", newline="\n")
