"""Views that import, list, preview and edit items."""

from typing import Any

from flask import Blueprint, abort, jsonify, render_template, request, url_for
from werkzeug import Response
from wtforms import BooleanField

from geobaseline import item_edits, jobs
from geobaseline.corpus.items import ROLES
from geobaseline.monitoring import item_catalog
from geobaseline.webapp.byte_ranges import send_media
from geobaseline.webapp.console.forms import (
    ID_CONVERTER,
    ChoiceField,
    ConsoleForm,
    KeyListField,
    PageForm,
    TextField,
    WholeNumberField,
)
from geobaseline.webapp.console.responses import redirect_with_message
from geobaseline.webapp.context import get_current_study
from geobaseline.webapp.worker.page import render_preview

blueprint = Blueprint("items", __name__, url_prefix="/items")

ITEM_PATH = f"/<{ID_CONVERTER}:item_key>"
WORLD_BOUNDS = {"south": -90.0, "west": -180.0, "north": 90.0, "east": 180.0}


class ItemListForm(PageForm):
    """The filter and page of the item list."""

    role = ChoiceField(("", *ROLES, "withdrawn"))
    search = TextField()

    @property
    def item_filter(self) -> item_catalog.ItemFilter:
        """The filter that `role` and `search` describe."""
        return item_catalog.ItemFilter(self.role.data, self.search.data)


class ItemChangeForm(ItemListForm):
    """A change to the checked items, and the list page to return to."""

    item_keys = KeyListField(name="key")
    action = ChoiceField(("role", "withdraw", "reinstate"))
    new_role = ChoiceField(ROLES)
    reason = TextField()
    is_from_item_page = BooleanField(name="alone")


class ImportForm(ConsoleForm):
    """An upload batch and its import options."""

    batch = TextField()
    role = ChoiceField(("", *ROLES))
    max_seconds = WholeNumberField()
    id_prefix = TextField()


class CoordinatesForm(ConsoleForm):
    """An item's corrected ground truth, as coordinates or a map link."""

    position = TextField()
    reason = TextField()


@blueprint.get("/")
def list_items() -> str:
    """Show the upload form, the item map and one page of items."""
    study, form = get_current_study(), ItemListForm.parse_request()
    return render_template(
        "console/items.html",
        item_filter=form.item_filter,
        page=item_catalog.list_items(study, form.item_filter, form.page.data),
        item_counts=item_catalog.count_items_by_role(study),
        roles=ROLES,
        job=jobs.get_latest_job(study, "import"),
    )


@blueprint.get("/points")
def list_map_points() -> Response:
    """Return the map markers of the filtered items within the requested bounds, as JSON."""
    item_filter = ItemListForm.parse_request().item_filter
    bounds = {
        side: request.args.get(side, default, type=float) for side, default in WORLD_BOUNDS.items()
    }
    return jsonify(item_catalog.list_map_points(get_current_study(), item_filter, **bounds))


@blueprint.post("/import")
def start_import() -> Response:
    """Start the job that imports an upload batch."""
    form = ImportForm.parse_request()
    jobs.start_job(
        get_current_study(),
        "import",
        batch=form.batch.data,
        role=form.role.data or None,
        max_seconds=form.max_seconds.data or None,
        id_prefix=form.id_prefix.data,
    )
    return redirect_with_message("", ".list_items")


@blueprint.post("/change")
def change_items() -> Response:
    """Change the role of the checked items, withdraw them, or reinstate them."""
    study, form = get_current_study(), ItemChangeForm.parse_request()
    item_keys = form.item_keys.data
    if form.action.data == "role":
        message = item_edits.change_role(study, item_keys, form.new_role.data)
    else:
        is_withdrawn = form.action.data == "withdraw"
        message = item_edits.set_withdrawn(study, item_keys, is_withdrawn, form.reason.data)
    if form.is_from_item_page.data:
        return redirect_with_message(message, ".show_item", item_key=item_keys[0])
    return redirect_with_message(
        message, ".list_items", role=form.role.data, search=form.search.data, page=form.page.data
    )


@blueprint.get(ITEM_PATH)
def show_item(item_key: int) -> str:
    """Show the item with `item_key`, its answers and its edit forms."""
    details = item_catalog.get_item_details(get_current_study(), _get_item_or_404(item_key))
    return render_template("console/item.html", details=details)


@blueprint.post(f"{ITEM_PATH}/position")
def fix_coordinates(item_key: int) -> Response:
    """Correct the ground truth of the item with `item_key`."""
    study, form = get_current_study(), CoordinatesForm.parse_request()
    message = item_edits.fix_coordinates(study, item_key, form.position.data, form.reason.data)
    return redirect_with_message(message, ".show_item", item_key=item_key)


@blueprint.get(f"{ITEM_PATH}/preview")
def preview_item(item_key: int) -> Response:
    """Show the workers' task page for the item with `item_key`, without storing anything."""
    return render_preview(
        item_catalog.build_worker_views(get_current_study(), _get_item_or_404(item_key)),
        lambda name: url_for(".send_item_media", item_key=item_key, name=name),
    )


@blueprint.get(f"{ITEM_PATH}/media/<name>")
def send_item_media(item_key: int, name: str) -> Response:
    """Send the media file `name`, if it belongs to the item with `item_key`."""
    item_row = _get_item_or_404(item_key)
    if name not in (item_row.sound, item_row.picture):
        abort(404)
    return send_media(get_current_study().media_directory / name)


def _get_item_or_404(item_key: int) -> Any:
    item_row = item_catalog.find_item(get_current_study(), item_key)
    return item_row or abort(404, f"There is no item with key {item_key}.")
