"""The routes that workers' browsers use. The token in a worker's URL is their only credential."""

from flask import Flask

from geobaseline.media_store import get_bucket
from geobaseline.study import Study
from geobaseline.webapp.worker import api, arrivals, assets, join, map_search, media, page
from geobaseline.webapp.worker.page_content import read_page_content


def register_worker_routes(app: Flask, study: Study) -> None:
    """Add the worker blueprints of `study` to `app`.

    Raises:
        InputError: `study.toml` or `texts.toml` is invalid.
    """
    app.extensions["bucket"] = get_bucket(study)
    app.extensions["page_content"] = read_page_content(study)
    app.extensions["join_limiter"] = join.JoinRateLimiter(study)
    for module in (api, arrivals, assets, join, media, page, map_search):
        app.register_blueprint(module.blueprint)
