"""Views that build and serve the report and the export, and that manage uploaded predictions."""

from pathlib import Path

from flask import Blueprint, abort, render_template, send_file, send_from_directory
from werkzeug import Response
from werkzeug.security import safe_join
from wtforms import BooleanField

from geobaseline import jobs, output_files
from geobaseline.corpus.conditions import CONDITIONS
from geobaseline.status import status
from geobaseline.webapp.byte_ranges import send_media
from geobaseline.webapp.console.forms import ChoiceField, ConsoleForm, TextField
from geobaseline.webapp.console.responses import redirect_with_message
from geobaseline.webapp.context import get_current_study

blueprint = Blueprint("reports", __name__)

JOB_KINDS: tuple[jobs.JobKind, ...] = ("report", "export", "predictions")
# The content security policy of a figure, which has inline styles and runs no script.
FIGURE_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


class ReportForm(ConsoleForm):
    """The arguments of the report job."""

    fresh = BooleanField()
    public = BooleanField()
    only_pack = BooleanField()


class PredictionsForm(ConsoleForm):
    """An uploaded table of predictions, with its system's name and its condition."""

    batch = TextField()
    name = TextField()
    condition = ChoiceField(("", *CONDITIONS))


@blueprint.get("/reports/")
def show_reports() -> str:
    """Show the latest report, the exported files and the uploaded systems."""
    study = get_current_study()
    return render_template(
        "console/reports.html",
        report=output_files.load_latest_report(study),
        is_stale=status(study)["report"] == "stale",
        exported_paths=output_files.list_exported_files(study),
        uploaded_systems=output_files.list_uploaded_systems(study),
        systems=study.settings.machines.systems,
        jobs={kind: jobs.get_latest_job(study, kind) for kind in JOB_KINDS},
    )


@blueprint.post("/reports/build")
def start_report() -> Response:
    """Start the job that builds the report and packs it for download."""
    jobs.start_job(get_current_study(), "report", **ReportForm.parse_request().data)
    return redirect_with_message("", ".show_reports")


@blueprint.post("/reports/export")
def start_export() -> Response:
    """Start the job that exports the study's tables."""
    jobs.start_job(get_current_study(), "export")
    return redirect_with_message("", ".show_reports")


@blueprint.post("/reports/predictions")
def add_predictions() -> Response:
    """Start the job that stores an uploaded table of predictions."""
    form = PredictionsForm.parse_request()
    jobs.start_job(
        get_current_study(),
        "predictions",
        batch=form.batch.data,
        name=form.name.data,
        condition=form.condition.data or None,
    )
    return redirect_with_message("", ".show_reports")


@blueprint.post("/reports/predictions/remove")
def remove_predictions() -> Response:
    """Delete the predictions of an uploaded system."""
    from geobaseline import machine_runs  # Imports pandas.

    machine_runs.remove_predictions(get_current_study(), PredictionsForm.parse_request().name.data)
    message = "The predictions are removed. The next report will not include them."
    return redirect_with_message(message, ".show_reports")


@blueprint.get("/reports/report.zip")
def download_report() -> Response:
    """Send the latest report as a ZIP file."""
    report = output_files.load_latest_report(get_current_study())
    if not (report and report.archive):
        abort(404, "The report has not been packed for download.")
    return send_file(report.archive, as_attachment=True)


@blueprint.get("/export/<name>")
def download_export(name: str) -> Response:
    """Send the exported table with the file name `name`."""
    exported_paths = output_files.list_exported_files(get_current_study())
    paths_by_name = {path.name: path for path in exported_paths}
    return send_file(paths_by_name.get(name) or abort(404), as_attachment=True)


@blueprint.get("/report/<path:name>")
def send_report_file(name: str) -> Response:
    """Send the file at the relative path `name` in the report's directory."""
    report_directory = output_files.get_report_directory(get_current_study())
    if name.startswith("media/"):
        return send_media(Path(safe_join(str(report_directory), name) or abort(404)))
    response = send_from_directory(report_directory, name)
    if name.endswith(".svg"):
        response.headers["Content-Security-Policy"] = FIGURE_POLICY
    return response
