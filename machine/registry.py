"""The registry of systems: the built-in ones, and plug-ins declared through an entry point."""

import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from geobaseline.core.errors import InputError
from geobaseline.machine.protocol import System

ENTRY_POINT_GROUP = "geobaseline.systems"

# In order of preference. A condition's primary system is the first of these that ran under it, so
# the choice does not depend on the results.
BUILT_IN_SYSTEMS = {
    "fusion": "geobaseline.machine.fusion:Fusion",
    "text": "geobaseline.machine.text.ranking_system:TextRankingSystem",
    "multimodal": "geobaseline.machine.visual.multimodal:Multimodal",
    "hierarchical": "geobaseline.machine.visual.hierarchical:Hierarchical",
    "graphical-model": "geobaseline.machine.text.graphical_model:GraphicalModel",
    "language-model": "geobaseline.machine.text.language_model:LanguageModel",
    "spatial-variance": "geobaseline.machine.text.spatial_variance:SpatialVariance",
    "gazetteer": "geobaseline.machine.text.gazetteer:GazetteerSystem",
    "vlm": "geobaseline.machine.visual.vlm:Vlm",
    "embedding": "geobaseline.machine.visual.embedding:Embedding",
    "visual-nn": "geobaseline.machine.visual.visual_nn:VisualNearestNeighbour",
    "ocr": "geobaseline.machine.visual.ocr:Ocr",
    "i-vector": "geobaseline.machine.audio.i_vector:IVector",
    "gmm-svm": "geobaseline.machine.audio.gmm_svm:GmmSvm",
    "gmm-ubm": "geobaseline.machine.audio.gmm_ubm:GmmUbm",
    "speech": "geobaseline.machine.audio.speech:Speech",
    "prior": "geobaseline.machine.baselines:Prior",
    "random": "geobaseline.machine.baselines:Random",
}


def list_systems() -> dict[str, str]:
    """Return the `module:class` import path of each system by name, without importing it."""
    systems = dict(BUILT_IN_SYSTEMS)
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        if entry_point.name not in BUILT_IN_SYSTEMS:
            systems[entry_point.name] = entry_point.value
    return systems


def create_system(name: str, options: Mapping[str, object] | None = None) -> System:
    """Create the unfitted system `name`.

    Args:
        name: A key of `list_systems()`.
        options: Values for the system's dataclass fields. Strings are converted to each field's
            type, as on the command line.

    Raises:
        InputError: If `name` or an option is unknown, or an option's value is invalid.
    """
    systems = list_systems()
    if name not in systems:
        raise InputError(f"There is no system '{name}'. {_format_suggestion(name, systems)}")
    system_class = resolve_name(systems[name])
    return system_class(**_validate_options(name, system_class, options or {}))


def _validate_options(
    name: str, system_class: Any, options: Mapping[str, object]
) -> dict[str, Any]:
    """Validate `options` against the fields of `system_class`, and return the converted values."""
    if not options:
        return {}
    option_names = [field.name for field in dataclasses.fields(system_class) if field.init]
    option_types = get_type_hints(system_class, include_extras=True)
    validated_options = {}
    for key, value in options.items():
        if key not in option_names:
            suggestion = _format_suggestion(key, option_names)
            raise InputError(f"The system '{name}' has no option '{key}'. {suggestion}")
        try:
            validated_options[key] = TypeAdapter(option_types[key]).validate_python(value)
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            raise InputError(f"Invalid option {key}={value} for '{name}': {cause}.") from None
    return validated_options


def _format_suggestion(invalid_name: str, choices: Iterable[str]) -> str:
    """Return a sentence with the closest of `choices` to `invalid_name`, or with all of them."""
    choices = list(choices)
    if close_matches := difflib.get_close_matches(invalid_name.lower(), choices, n=1):
        return f"Did you mean '{close_matches[0]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "It has no options."
