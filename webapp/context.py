"""Access to the study that the current Flask application serves."""

from flask import current_app

from geobaseline.study import Study


def get_current_study() -> Study:
    """Return the study that was passed to `create_app`."""
    return current_app.extensions["study"]
