"""Views that edit `study.toml`, one section at a time."""

from flask import Blueprint, render_template, request
from werkzeug import Response

from geobaseline import settings_forms
from geobaseline.hits.settings import Settings
from geobaseline.webapp.console.forms import ChoiceField, ConsoleForm
from geobaseline.webapp.console.responses import redirect_with_message
from geobaseline.webapp.context import get_current_study

blueprint = Blueprint("settings", __name__, url_prefix="/settings")


class SectionForm(ConsoleForm):
    """The section to display. Its values are validated by the settings model, not by WTForms."""

    section = ChoiceField(Settings.model_fields)


@blueprint.get("/")
def show_settings() -> str:
    """Show the form of one section."""
    forms_by_section = settings_forms.build_forms(get_current_study())
    return render_template(
        "console/settings.html",
        sections=forms_by_section,
        form=forms_by_section[SectionForm.parse_request().section.data],
        FieldKind=settings_forms.FieldKind,
    )


@blueprint.post("/<section>")
def save_settings(section: str) -> Response:
    """Validate the submitted values of `section`, and write those that changed."""
    raw_values = request.form.to_dict(flat=False)
    changed_keys = settings_forms.save_form(get_current_study(), section, raw_values)
    message = f"Saved: {', '.join(changed_keys)}." if changed_keys else "Nothing was changed."
    return redirect_with_message(message, ".show_settings", section=section)
