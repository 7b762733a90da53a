"""The Flask application factory."""

from importlib.resources import files

from flask import Flask
from jinja2 import StrictUndefined

from geobaseline.study import Study
from geobaseline.webapp import console, worker

MAX_REQUEST_BYTES = 100_000  # The console's upload route has a higher limit.


def create_app(study: Study) -> Flask:
    """Return the application that serves the workers' pages and the console of `study`.

    Raises:
        InputError: The study's settings, texts or secret are invalid.
    """
    app = Flask(
        __name__,
        static_folder=str(files("geobaseline.static")),
        static_url_path="/static",
        template_folder=str(files("geobaseline.templates")),
    )
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.jinja_env.undefined = StrictUndefined  # A misspelled name raises instead of rendering "".
    app.extensions["study"] = study
    worker.register_worker_routes(app, study)
    console.register_console_routes(app, study)
    return app
