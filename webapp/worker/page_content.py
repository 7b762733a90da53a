"""The settings and texts from which workers' pages are rendered."""

from dataclasses import dataclass

from flask import current_app

from geobaseline.core.errors import InputError
from geobaseline.hits.settings import Settings
from geobaseline.hits.worker_state import WorkerState
from geobaseline.study import Study
from geobaseline.task import texts
from geobaseline.task.placeholders import NO_ROUND, get_placeholder_values
from geobaseline.webapp.context import get_current_study


@dataclass(frozen=True)
class PageContent:
    """A valid snapshot of a study's settings and texts."""

    settings: Settings
    texts: texts.Texts

    def get_consent_text(self, worker_state: WorkerState) -> str:
        """Return the consent text for the round in `worker_state`, in the form that is stored."""
        return texts.fill_text(
            self.texts, "consent.text", get_placeholder_values(self.settings, worker_state)
        )

    def render_texts(self, worker_state: WorkerState = NO_ROUND) -> dict[str, str]:
        """Return every text by key, rendered for the round in `worker_state`."""
        placeholder_values = get_placeholder_values(self.settings, worker_state)
        return {key: texts.render_text(self.texts, key, placeholder_values) for key in self.texts}


def read_page_content(study: Study) -> PageContent:
    """Read the settings and texts of `study`. Raises `InputError` if a file is invalid."""
    return PageContent(study.settings, texts.read_texts(study))


def get_page_content() -> PageContent:
    """Return the current settings and texts, or the last valid ones while a file is invalid."""
    try:
        current_app.extensions["page_content"] = read_page_content(get_current_study())
    except InputError as error:
        current_app.logger.warning("%s", error)
    return current_app.extensions["page_content"]
