"""Schemas and size limits of the JSON bodies that a worker's browser sends."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from geobaseline.corpus.conditions import CONDITIONS, ConditionName, Modality
from geobaseline.corpus.items import ItemView
from geobaseline.corpus.sphere import wrap_longitude

# The cues that a worker can report (section 7 of the 2013 paper), with the modalities they require.
CUE_INPUTS: dict[str, frozenset[Modality]] = {
    "language": frozenset({"sound"}),
    "spoken_place": frozenset({"sound"}),
    "speech_content": frozenset({"sound"}),
    "other_sound": frozenset({"sound"}),
    "sign": frozenset({"picture"}),
    "landmark": frozenset({"picture"}),
    "scenery": frozenset({"picture"}),
    "sound_and_picture": frozenset({"sound", "picture"}),
    "tags": frozenset({"text"}),
    "guess": frozenset(),
}

IncidentKind = Literal["unplayable", "declined"]
HelpUsed = Literal["allowed_only", "ai_assistant", "reverse_image_search", "source_page"]
HELP_CHOICES: tuple[HelpUsed, ...] = get_args(HelpUsed)

# PostgreSQL cannot store the NUL character.
SanitizedText = Annotated[str, AfterValidator(lambda text: text.replace("\0", ""))]
ShortText = Annotated[SanitizedText, Field(max_length=200)]
NonNegativeInt32 = Annotated[int, Field(ge=0, lt=2**31)]


def list_allowed_cues(condition: ConditionName) -> list[str]:
    """Return the cues whose modalities `condition` allows."""
    return [cue for cue, inputs in CUE_INPUTS.items() if inputs <= CONDITIONS[condition].inputs]


def list_offered_cues(item_view: ItemView) -> list[str]:
    """Return the cues whose modalities are present in `item_view`.

    These are fewer than the condition allows if the item has no sound, picture or text.
    """
    text = item_view.tags or item_view.title or item_view.description
    contents = {"sound": item_view.sound, "picture": item_view.picture, "text": text}
    available_inputs = {name for name, content in contents.items() if content}
    return [cue for cue, inputs in CUE_INPUTS.items() if inputs <= available_inputs]


class RequestBody(BaseModel):
    """The base of all request bodies: strict types, no unknown fields, and finite numbers."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class Consent(RequestBody):
    """A worker's agreement to the consent text."""

    version: str | None = None  # The hash of the displayed text. None means the current text.


class Background(RequestBody):
    """A worker's answers to the optional background questions."""

    countries: ShortText = ""
    languages: ShortText = ""
    experience: Literal["", "never", "sometimes", "often"] = ""


class AssignmentRequestBody(RequestBody):
    """A request about one assignment, identified by its id."""

    assignment: NonNegativeInt32


class Answer(AssignmentRequestBody):
    """A worker's coordinates for the step at index `step`, with their interaction data."""

    step: NonNegativeInt32
    lat: float = Field(ge=-90, le=90)
    # The map wraps horizontally, so it can report longitudes beyond 180 degrees.
    lon: Annotated[float, Field(ge=-36_000, le=36_000), AfterValidator(wrap_longitude)]
    seconds: float | None = Field(default=None, ge=0)
    played: float | None = Field(default=None, ge=0, le=1)
    same_as_before: bool = False
    cues: list[str] = Field(default=[], max_length=len(CUE_INPUTS))
    searches: list[ShortText] = Field(default=[], max_length=100)


class Incident(AssignmentRequestBody):
    """A worker's request to skip the step at index `step`."""

    step: NonNegativeInt32
    kind: IncidentKind


class Comment(AssignmentRequestBody):
    """A worker's comment and declared help, sent after the last step."""

    comment: SanitizedText = Field(default="", max_length=5000)
    help_used: list[HelpUsed] = Field(default=[], max_length=len(HELP_CHOICES))
