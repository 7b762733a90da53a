"""Writes the report: an HTML page that opens offline, `summary.json`, figures and tables."""

from geobaseline.analysis.report.writer import write_report

__all__ = ["write_report"]
