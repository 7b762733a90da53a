"""The input of a report, whether it comes from a study or from plain tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from geobaseline.analysis.summary_types import StudyDesign
from geobaseline.corpus.conditions import CONDITIONS, ConditionName

# The stored `inputs` of a chance baseline, such as `prior`.
NO_INPUTS = ("none",)


@dataclass(frozen=True)
class SystemMetadata:
    """What the report states about one system.

    Attributes:
        name: The system's name.
        inputs: The modalities that it uses, or `NO_INPUTS`. Empty if they are unknown, as for
            uploaded predictions.
        fit_metadata: What `System.fit` returned.
        skip_reason: Why it could not run and what would enable it, or "" if it ran.
        conditions: The conditions that it ran under, even if it made no prediction there.
    """

    name: str
    inputs: tuple[str, ...] = ()
    fit_metadata: Mapping[str, object] = field(default_factory=dict)
    skip_reason: str = ""
    conditions: tuple[ConditionName, ...] = ()

    @property
    def is_baseline(self) -> bool:
        """Whether it uses no input, and so shows chance level and is never the primary system."""
        return self.inputs == NO_INPUTS


@dataclass(frozen=True)
class Results:
    """The tables and settings to analyse.

    Each table is described by its columns, with the optional ones in brackets. Ids and other text
    are strings, and are "" when absent.
    """

    items: pd.DataFrame
    """id, lat, lon, [user, title, tags, description, licence, credit, sound, picture].

    `sound` and `picture` are file paths.
    """

    answers: pd.DataFrame
    """id, worker, condition, lat, lon, [counted, seconds, played, same_as_before, cues, comment].

    `played` is the fraction of the clip that was played (NaN for a photo), `cues` is
    comma-separated, and `comment` is the worker's comment on the answer's HIT.
    """

    predictions: pd.DataFrame
    """id, system, condition, lat, lon, [radius_km, evidence, match]."""

    systems: tuple[SystemMetadata, ...] = ()
    """In order of preference. A condition's primary system is the first that ran under it and is
    not a chance baseline."""

    training: pd.DataFrame | None = None
    """id, lat, lon, [picture, licence, credit]: the systems' training items."""

    qualification: pd.DataFrame | None = None
    """id, worker, cohort, error_km, seconds, passed: one row per answer of a finished attempt.

    `passed` is missing in a pilot.
    """

    incidents: pd.DataFrame | None = None
    """id, worker, condition, kind."""

    exclusions: pd.DataFrame | None = None
    """worker, reason, answers: the work that the researcher excluded."""

    steps: pd.DataFrame | None = None
    """id, condition: all steps assigned to workers. If None, the answered steps are used."""

    required_answer_count: int | None = None
    """Steps with fewer counted answers are reported as incomplete. None accepts any number."""

    success_km: Mapping[ConditionName, float] = field(
        default_factory=lambda: {name: record.success_km for name, record in CONDITIONS.items()}
    )
    failure_km: float = 1000

    design: StudyDesign = field(default_factory=StudyDesign)
    recruitment_channels: tuple[str, ...] = ()
    """A phrase for each of `design["recruiters"]` that completes "Workers were recruited ..."."""

    title: str = "Humans and machines"
    simulated: bool = False
