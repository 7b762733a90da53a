"""The schema of `study.toml`. Field names are the stored keys, so they must not change.

`sections` defines the sections that configure the workers' task, and `file` reads and writes the
file. Class and field docstrings are user-facing: they become comments in `study.toml`, and help
texts in the console.
"""

from typing import Any, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from geobaseline.corpus.conditions import (
    AUDIO,
    AUDIO_VIDEO,
    AUDIO_VIDEO_TEXT,
    CONDITIONS,
    ConditionName,
)
from geobaseline.hits.settings.sections import (
    HitSettings,
    MapSettings,
    PaySettings,
    QualificationSettings,
    Section,
)


class StudySettings(Section):
    """The study's title, and the people responsible for it."""

    title: str = "Where was this recorded?"
    """The title shown to workers and at the top of the report."""
    researcher: str = ""
    """The person and institution named on the consent page."""
    contact: str = ""
    """The contact address for workers who have a question or want to withdraw."""
    ethics: str = ""
    """The ethics board, its approval number and its address."""


class ReportSettings(Section):
    """The distances by which the report classifies items (section 7 of the paper)."""

    success_km_audio: PositiveFloat = AUDIO.success_km
    """The largest error, in km, that counts as a success with sound only."""
    success_km_av: PositiveFloat = AUDIO_VIDEO.success_km
    """The largest error, in km, that counts as a success with sound and picture."""
    success_km_avt: PositiveFloat = AUDIO_VIDEO_TEXT.success_km
    """The largest error, in km, that counts as a success with sound, picture and text."""
    failure_km: PositiveFloat = 1000.0
    """An error above this distance, in km, counts as a failure."""

    @property
    def success_km(self) -> dict[ConditionName, float]:
        """The success distance of each condition: its setting if it has one, else its default."""
        return {
            name: getattr(self, f"success_km_{name}", condition.success_km)
            for name, condition in CONDITIONS.items()
        }

    @model_validator(mode="after")
    def _check_thresholds(self) -> Self:
        if (max_success_km := max(self.success_km.values())) > self.failure_km:
            raise ValueError(
                f"failure_km ({self.failure_km:g}) is less than a success distance; "
                f"raise it to at least {max_success_km:g}"
            )
        return self


class MachineSettings(Section):
    """The systems that `report` runs."""

    systems: tuple[str, ...] = ()
    """System names, in order of preference for the headline comparison. If empty, every system
    that can run is used."""
    cluster: str = ""
    """A Dask scheduler, such as "tcp://scheduler:8786". If empty, the local cores are used."""
    options: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each system's options go in a separate table, such as [machines.options.language-model]."""


class ServerSettings(Section):
    """The study's public URL, and the storage for its data."""

    public_url: str = Field("", pattern=r"^(https?://[^\s/?#]+/?)?$")
    """The address that workers reach: a URL such as "https://study.example.org"."""
    database: str = ""
    """A URL such as "postgresql://user@host/name", with the password in PGPASSWORD or ~/.pgpass.
    If empty, the study uses an SQLite file in its directory."""
    media: str = "media"
    """The directory of prepared media files."""
    bucket: str = Field("", pattern=r"^(s3://[^\s/]+(/\S*)?)?$")
    """An S3 location such as "s3://bucket/prefix". If set, media files are also stored there, and
    workers download them through short-lived URLs."""

    @field_validator("database")
    @classmethod
    def _validate_database_url(cls, url: str) -> str:
        if url and not url.startswith("postgresql://"):
            # The messages omit `url`, which could contain a password.
            raise ValueError('the URL must be empty, or begin with "postgresql://"')
        login = url.removeprefix("postgresql://").rpartition("@")[0]
        if ":" in login or "password=" in url:
            raise ValueError("the URL contains a password; put it in PGPASSWORD or ~/.pgpass")
        return url


class Rules(Section):
    """The settings that `launch` copies into a round. The server reads only that copy."""

    qualification: QualificationSettings = QualificationSettings()
    hits: HitSettings = HitSettings()
    pay: PaySettings = PaySettings()


class Settings(Section):
    """All sections of `study.toml`."""

    study: StudySettings = StudySettings()
    qualification: QualificationSettings = QualificationSettings()
    hits: HitSettings = HitSettings()
    pay: PaySettings = PaySettings()
    map: MapSettings = MapSettings()
    report: ReportSettings = ReportSettings()
    machines: MachineSettings = MachineSettings()
    server: ServerSettings = ServerSettings()

    @property
    def rules(self) -> Rules:
        """The sections that a round launched now would store."""
        return Rules(**{section: getattr(self, section) for section in Rules.model_fields})
