"""Views that select the items of the qualification test (the Ideal10) from a pilot's results."""

from flask import Blueprint, render_template
from werkzeug import Response
from wtforms import BooleanField

from geobaseline import pilots
from geobaseline.status import get_running_rounds
from geobaseline.webapp.console.forms import ConsoleForm, KeyListField
from geobaseline.webapp.console.responses import redirect_with_message
from geobaseline.webapp.context import get_current_study

blueprint = Blueprint("qualification", __name__, url_prefix="/ideal10")


class SelectionForm(ConsoleForm):
    """The checked candidates."""

    item_keys = KeyListField(name="key")
    is_preview = BooleanField(name="trying")  # Show the pass rates of `item_keys`.
    suggest = BooleanField()  # Check the most suitable candidates instead.


@blueprint.get("/")
def list_candidates() -> str:
    """Show the candidates, and the pass rates that the checked ones would have given."""
    study, form = get_current_study(), SelectionForm.parse_request()
    pilot = pilots.get_pilot_results(study)
    if form.is_preview.data:
        selected_keys = form.item_keys.data
    elif form.suggest.data:
        selected_keys = pilot.suggest_item_keys()
    else:
        selected_keys = [candidate.key for candidate in pilot.candidates if candidate.in_test]
    return render_template(
        "console/qualification.html",
        pilot=pilot,
        selected_keys=selected_keys,
        pass_rates=pilot.compute_pass_rates(selected_keys),
        running_round=get_running_rounds(study).get("qualification"),
    )


@blueprint.post("/")
def select_items() -> Response:
    """Use the checked candidates in qualification rounds launched from now on."""
    item_keys = SelectionForm.parse_request().item_keys.data
    pilots.select_qualification_items(get_current_study(), item_keys)
    message = "The next qualification will have these items, and the rest in reserve."
    return redirect_with_message(message, ".list_candidates")
