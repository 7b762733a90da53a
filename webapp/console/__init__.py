"""The researcher's console.

It displays the ground truth, so every route requires a session unless it is listed in
`authentication.PUBLIC_ENDPOINTS`. Views call the same use cases as the command line, and contain
no study rules.
"""

from flask import Blueprint, Flask, redirect

from geobaseline.study import Study
from geobaseline.webapp.console import (
    authentication,
    items,
    jobs,
    money,
    overview,
    qualification,
    reports,
    responses,
    rounds,
    settings,
    templating,
    workers,
)
from geobaseline.webapp.console.authentication import build_sign_in_url

__all__ = ["build_sign_in_url", "register_console_routes"]

blueprint = Blueprint("console", __name__, url_prefix=authentication.URL_PREFIX)
blueprint.before_request(authentication.require_sign_in)
blueprint.before_request(authentication.require_csrf_token)
blueprint.after_request(responses.convert_ajax_redirect)
blueprint.after_request(responses.add_security_headers)
blueprint.context_processor(templating.get_template_context)
responses.register_error_handlers(blueprint)
for module in (
    authentication,
    overview,
    items,
    qualification,
    rounds,
    workers,
    money,
    reports,
    settings,
    jobs,
):
    blueprint.register_blueprint(module.blueprint)


def register_console_routes(app: Flask, study: Study) -> None:
    """Add the console of `study` to `app`, and redirect the site's root to it."""
    authentication.configure_authentication(app, study)
    app.jinja_env.filters.update(templating.FILTERS)
    app.register_blueprint(blueprint)
    app.add_url_rule("/", "home", lambda: redirect(f"{authentication.URL_PREFIX}/"))
