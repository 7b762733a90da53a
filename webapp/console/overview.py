"""The console's home page: the study's progress and its next step."""

from flask import Blueprint, render_template

from geobaseline.status import status
from geobaseline.webapp.context import get_current_study

blueprint = Blueprint("overview", __name__)


@blueprint.get("/")
def show_overview() -> str:
    """Show the same figures as `geobaseline status`."""
    return render_template("console/overview.html", status=status(get_current_study()))
