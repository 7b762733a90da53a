"""The JSON form of a worker's state. The page's JavaScript depends on these keys."""

from collections.abc import Callable, Sequence
from typing import NotRequired, TypedDict

from geobaseline.corpus.conditions import ConditionName
from geobaseline.hits.recruiters.protocol import Completion
from geobaseline.hits.request_bodies import list_offered_cues
from geobaseline.hits.request_handlers import PracticeFeedback
from geobaseline.hits.worker_state import CurrentStep, WorkerState, get_worker_state
from geobaseline.media_store import guess_media_type
from geobaseline.webapp.context import get_current_study


class StepPayload(TypedDict):
    """One step, with only the inputs that its condition allows."""

    number: int  # The 0-based step index.
    count: int
    item_number: int
    item_count: int
    condition: ConditionName
    practice: bool
    previous: tuple[float, float] | None  # The worker's last coordinates for this item.
    cues: Sequence[str]
    media: str | None  # A URL.
    medium: str | None  # The media type's top level: "audio", "video" or "image".
    tags: Sequence[str]
    title: str
    description: str


class StatePayload(TypedDict):
    """The response of every JSON route. Flask serializes the dataclasses in it."""

    stage: str
    kind: str | None
    pilot: bool
    assignment: int | None
    reason: str | None
    qualified: bool | None
    hits_done: int
    step: NotRequired[StepPayload]
    feedback: NotRequired[PracticeFeedback]
    completion: NotRequired[Completion | None]
    advice: NotRequired[str | None]


def load_worker_state(token: str) -> WorkerState:
    """Read the state of the worker with `token` from the current study."""
    database = get_current_study().database
    with database.begin_read() as connection:
        return get_worker_state(connection, token, database.clock())


def serialize_worker_state(worker_state: WorkerState) -> StatePayload:
    """Return the payload of `worker_state`, with media URLs relative to the worker's page."""
    payload: StatePayload = {
        "stage": worker_state.stage,
        "kind": worker_state.kind,
        "pilot": worker_state.pilot,
        "assignment": worker_state.assignment,
        "reason": worker_state.reason,
        "qualified": worker_state.qualified,
        "hits_done": worker_state.hits_done,
    }
    if worker_state.step:
        payload["step"] = serialize_step(worker_state.step, "media/{}".format)
    return payload


def serialize_step(step: CurrentStep, build_media_url: Callable[[str], str]) -> StepPayload:
    """Return the payload of `step`. `build_media_url` maps a media file's name to its URL."""
    view = step.item_view
    media_name = view.picture or view.sound  # A video file contains its audio track.
    return {
        "number": step.step_index,
        "count": step.step_count,
        "item_number": step.item_number,
        "item_count": step.item_count,
        "condition": step.condition,
        "practice": step.practice,
        "previous": step.previous_coordinates,
        "cues": list_offered_cues(view),
        "media": build_media_url(media_name) if media_name else None,
        "medium": guess_media_type(media_name).partition("/")[0] if media_name else None,
        "tags": view.tags,
        "title": view.title,
        "description": view.description,
    }
