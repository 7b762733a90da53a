"""The experimental conditions. Steps, item views, system inputs and reports derive from them."""

import functools
from dataclasses import dataclass
from typing import Literal

type ConditionName = str
Modality = Literal["sound", "picture", "text"]


@dataclass(frozen=True, slots=True)
class Condition:
    """The inputs that a worker or a system gets for an item.

    Attributes:
        name: The identifier in settings, tables and the database.
        inputs: The modalities that the condition allows.
        success_km: The default distance within which an answer is a success.
        label: The name in the console.
        report_label: The name in the report.
    """

    name: ConditionName
    inputs: frozenset[Modality]
    success_km: float
    label: str
    report_label: str

    def __post_init__(self) -> None:
        if "picture" in self.inputs and "sound" not in self.inputs:
            raise ValueError(
                f"Condition {self.name!r} allows 'picture' without 'sound', "
                "but a prepared video file contains its audio track."
            )


AUDIO = Condition(
    name="audio",
    inputs=frozenset({"sound"}),
    success_km=150.0,
    label="Audio",
    report_label="Sound only",
)
AUDIO_VIDEO = Condition(
    name="av",
    inputs=frozenset({"sound", "picture"}),
    success_km=50.0,
    label="Audio and video",
    report_label="With the picture",
)
AUDIO_VIDEO_TEXT = Condition(
    name="avt",
    inputs=frozenset({"sound", "picture", "text"}),
    success_km=5.0,
    label="Audio, video and text",
    report_label="With the text",
)

# By name, in the order in which a worker meets them.
CONDITIONS = {condition.name: condition for condition in (AUDIO, AUDIO_VIDEO, AUDIO_VIDEO_TEXT)}

# The condition of the tutorial and the qualification test.
QUALIFICATION_CONDITION = AUDIO_VIDEO
# The condition of table rows that state none.
DEFAULT_CONDITION = AUDIO_VIDEO


@functools.cache
def get_item_conditions(has_audio: bool, has_visual: bool) -> tuple[ConditionName, ...]:
    """Return the conditions under which an item is shown, in order.

    A condition is omitted if it would show nothing, or the same inputs as an earlier one, given
    `has_audio` and `has_visual`. Text always counts as available.
    """
    is_available = {"sound": has_audio, "picture": has_visual, "text": True}
    names_by_inputs: dict[frozenset[Modality], ConditionName] = {}
    for condition in CONDITIONS.values():
        if inputs := frozenset(modality for modality in condition.inputs if is_available[modality]):
            names_by_inputs.setdefault(inputs, condition.name)
    return tuple(names_by_inputs.values())
