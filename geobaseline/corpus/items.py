"""Items, and the view of an item that each condition allows.

`build_view` is the only path from an item to the data that a worker or a system receives.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

from geobaseline.corpus.conditions import CONDITIONS, ConditionName

Role = Literal["main", "qualification", "tutorial", "training"]
TextField = Literal["tags", "title", "description"]

ROLES: tuple[Role, ...] = get_args(Role)
TEXT_FIELDS: tuple[TextField, ...] = get_args(TextField)


@dataclass(frozen=True, slots=True)
class Item:
    """A video, photo, recording or text record, without its coordinates. Missing text is ""."""

    id: str
    user: str = ""
    title: str = ""
    tags: str = ""  # Comma-separated.
    description: str = ""
    home: str = ""
    sound: str = ""  # The path of the audio file.
    picture: str = ""  # The path of the video or photo.


@dataclass(frozen=True, slots=True)
class ItemView:
    """The inputs that one condition allows for an item. Fields that it withholds are empty."""

    sound: str = ""
    picture: str = ""
    tags: tuple[str, ...] = ()
    title: str = ""
    description: str = ""
    # Only `locate --use-uploader` sets these. Workers never receive them.
    user: str = ""
    home: str = ""


def build_view(
    item: Item, condition: ConditionName, text_fields: Collection[TextField]
) -> ItemView:
    """Build the view of `item` that `condition` allows.

    If the condition allows text, the view includes the `text_fields`, with coordinates removed.
    """
    # Imported lazily: its patterns take 30 ms to compile, and `--help` imports this module.
    from geobaseline.corpus.scrub import scrub_tags, scrub_text

    allowed_inputs = CONDITIONS[condition].inputs
    visible_fields = text_fields if "text" in allowed_inputs else ()
    return ItemView(
        sound=item.sound if "sound" in allowed_inputs else "",
        picture=item.picture if "picture" in allowed_inputs else "",
        tags=scrub_tags(item.tags) if "tags" in visible_fields else (),
        title=scrub_text(item.title) if "title" in visible_fields else "",
        description=scrub_text(item.description) if "description" in visible_fields else "",
    )
