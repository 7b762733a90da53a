"""The base class of all settings sections, and the sections that configure the workers' task.

The defaults are those of the 2013 paper, where it gives any.
"""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from geobaseline.corpus.items import TEXT_FIELDS, TextField

# In TOML, the \n of "D:\new" is a line break.
_ESCAPED_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\b\t\n\f\r]")
FORWARD_SLASH_HINT = 'Write a path with forward slashes, as in "D:/media"'

MAX_PAYMENT_AMOUNT = 1000  # A larger amount is probably a typo, such as cents for dollars.
MAX_BUDGET = 10**9

# The origin is inserted into the page's Content-Security-Policy, so its characters are restricted.
ORIGIN_PATTERN = r"https?://(\{s\}\.)?[A-Za-z0-9.-]+(:\d+)?"
LINK_PATTERN = r"^(https?://\S+)?$"
GOOGLE_MAPS_URL = "https://www.google.com/maps/@?api=1&map_action="


class Section(BaseModel):
    """A section of `study.toml`. Each field's docstring becomes its comment in a new file."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        use_attribute_docstrings=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _normalize_raw_value(cls, value: Any, info: ValidationInfo) -> Any:
        """Split a comma-separated `value` for a list setting, and reject two common errors."""
        default = cls.model_fields[info.field_name or ""].default
        if isinstance(value, bool) and type(default) in (int, float):
            raise ValueError(f"expected a number, such as {default}, got {str(value).lower()}")
        if isinstance(value, str) and isinstance(default, tuple):  # A list without brackets.
            return [part.strip() for part in value.split(",") if part.strip()]
        if isinstance(value, str) and _ESCAPED_WINDOWS_PATH.match(value):
            raise ValueError(f"a backslash starts an escape sequence in TOML. {FORWARD_SLASH_HINT}")
        return value


class QualificationSettings(Section):
    """The Ideal10 test: one attempt, with sound and picture, and no feedback on single items."""

    required: bool = True
    """Whether workers must pass it. If false, anyone with a link can work in the main round."""
    tutorial: bool = True
    """Whether to show the tutorial and its practice items first."""
    items: int = Field(default=10, ge=1, le=100)
    """The number of test items. Further qualification items are reserves for skipped ones."""
    pass_count: PositiveInt = 8
    """The number of correct answers needed to pass."""
    pass_km: PositiveFloat = 5.0
    """The largest error, in km, of a correct answer."""
    lease_minutes: PositiveInt = 180
    """The time allowed, in minutes. Answers that arrive later are still stored."""

    @model_validator(mode="after")
    def _check_pass_count(self) -> Self:
        if self.pass_count > self.items:
            raise ValueError(
                f"pass_count ({self.pass_count}) exceeds items; lower it to at most {self.items}"
            )
        return self


class HitSettings(Section):
    """A HIT of the main round shows each item as audio, then with its picture, then with text."""

    items: int = Field(default=5, ge=1, le=100)
    """The number of items in a HIT. The last HIT may have fewer."""
    workers: int = Field(default=3, ge=1, le=100)
    """The number of different workers who complete each HIT."""
    text: tuple[TextField, ...] = Field(default=("tags",), min_length=1)
    """The text for workers and systems in the last step: any of "tags", "title", "description"."""
    lease_minutes: PositiveInt = 120
    """The number of minutes after which an unfinished HIT is offered to another worker. Answers
    that arrive later are still stored."""
    max_per_worker: PositiveInt = 50
    """The maximum number of HITs per worker."""
    max_per_day: PositiveInt = 10
    """The maximum number of HITs per worker in any 24 hours."""

    @field_validator("text")
    @classmethod
    def _sort_text_fields(cls, text: tuple[TextField, ...]) -> tuple[TextField, ...]:
        return tuple(field for field in TEXT_FIELDS if field in text)


def is_loopback_url(url: str) -> bool:
    """Return whether the host of `url` is the local machine."""
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")


def _validate_secure_url(url: str) -> str:
    """Require HTTPS or a loopback host in `url`, and strip its trailing slash.

    The error messages omit `url`, which could contain credentials.
    """
    is_secure = url.startswith("https://") or (url.startswith("http://") and is_loopback_url(url))
    if url and not is_secure:
        raise ValueError('the URL must begin with "https://", unless its host is localhost')
    if "@" in url:
        raise ValueError("the URL contains a login; put credentials in environment variables")
    return url.rstrip("/")


PaymentAmount = Annotated[Decimal, Field(ge=0, le=MAX_PAYMENT_AMOUNT, decimal_places=2)]
SecureUrl = Annotated[str, AfterValidator(_validate_secure_url)]


class PaySettings(Section):
    """The workers' pay. Aim for USD 12 an hour or more."""

    currency: str = Field("USD", pattern="^[A-Z]{3}$")
    """A three-letter code. MTurk pays in USD, and Prolific in its workspace's USD or GBP."""
    budget: Decimal | None = Field(None, ge=0, le=MAX_BUDGET, decimal_places=2)
    """The maximum cost of the whole study, including fees. Prolific and MTurk need one. Set or
    change it with `geobaseline budget`, or write a line such as: budget = 500"""
    reward: PaymentAmount = Decimal("1.50")
    """The pay for each HIT. The paper's 1.50 is too little for a paid platform today."""
    minutes: int = Field(30, ge=1, le=1440)
    """The expected minutes per HIT. Workers see it, and it determines the hourly pay."""
    bonus: PaymentAmount = Decimal("0.00")
    """The extra pay for each answer in the main round that is within bonus_km."""
    bonus_km: PositiveFloat = 5.0
    """The largest error, in km, that earns the bonus."""
    qualification_reward: PaymentAmount = Decimal("1.50")
    """The pay for finishing the qualification, whether the worker passes or not."""
    qualification_minutes: int = Field(30, ge=1, le=1440)
    """The expected minutes for the qualification, including the tutorial."""
    qualification_places: int = Field(30, ge=1, le=100_000)
    """How many workers a platform recruits for the qualification. In the paper, 29% passed."""
    prolific_project: str = Field("", pattern=r"^\w*$")
    """The id of your Prolific project: the last part of its page's URL. The API token goes in
    the environment variable PROLIFIC_API_TOKEN, never in this file."""
    prolific_filter_set: str = Field("", pattern=r"^\w*$")
    """The id of a set of screeners saved on Prolific, for rounds that need no qualification."""
    prolific_api: SecureUrl = Field("https://api.prolific.com/api/v1", min_length=1)
    """The base URL of Prolific's API, to which the API token is sent."""
    prolific_site: SecureUrl = Field("https://app.prolific.com", min_length=1)
    """The URL of the site to which participants submit their completion code."""
    mturk_endpoint: SecureUrl = ""
    """A service with the requester API of Mechanical Turk, which Amazon closed on 2026-09-30.
    If empty, boto3 chooses the endpoint. Credentials come from boto3's standard configuration."""
    mturk_site: SecureUrl = Field("https://www.mturk.com", min_length=1)
    """The URL of the site that embeds the task in a frame, and to which workers submit it."""

    def get_reward(self, kind: str) -> Decimal:
        """Return the reward for one assignment in a round of `kind`."""
        return self.reward if kind == "main" else self.qualification_reward

    def get_expected_minutes(self, kind: str) -> int:
        """Return the expected duration of one assignment in a round of `kind`."""
        return self.minutes if kind == "main" else self.qualification_minutes


class MapSettings(Section):
    """The map on the task page."""

    tiles: str = Field(
        "https://tile.openstreetmap.org/{z}/{x}/{y}.png", pattern=rf"^({ORIGIN_PATTERN}/\S+)?$"
    )
    """The URL template of the map tiles, with {z}, {x} and {y} in it. If empty, only the
    built-in borders and towns are drawn."""
    tiles_credit: str = "© OpenStreetMap contributors"
    """The attribution text that the tile provider requires."""
    tiles_credit_link: str = Field("https://www.openstreetmap.org/copyright", pattern=LINK_PATTERN)
    """The URL to which the attribution links."""
    max_zoom: int = Field(19, ge=10, le=22)
    """The highest zoom level that the tile provider supports."""
    satellite_link: str = Field(
        GOOGLE_MAPS_URL + "map&center={lat},{lon}&zoom=17&basemap=satellite", pattern=LINK_PATTERN
    )
    """The URL template of a satellite view at {lat} and {lon}. If empty, no link is shown."""
    street_link: str = Field(GOOGLE_MAPS_URL + "pano&viewpoint={lat},{lon}", pattern=LINK_PATTERN)
    """The URL template of a street view at {lat} and {lon}. If empty, no link is shown."""
    geocoder: Literal["", "nominatim", "photon"] = ""
    """An online search for streets and buildings, in addition to the built-in search:
    "nominatim" or "photon". Read the usage policy of the server that you choose."""
    geocoder_url: str = Field("", pattern=rf"^({ORIGIN_PATTERN}(/[\w./-]*)?)?$")
    """The URL of the geocoder's server, such as "https://photon.example.org"."""

    @field_validator("tiles")
    @classmethod
    def _validate_tile_url(cls, tiles: str) -> str:
        placeholders = set(re.findall(r"\{(.*?)\}", tiles))
        if tiles and not {"z", "x", "y"} <= placeholders <= {"z", "x", "y", "s", "r"}:
            raise ValueError(
                "it needs {z}, {x} and {y}, and can also contain only {s} and {r}; "
                f"got the placeholders {sorted(placeholders)}"
            )
        return tiles

    @model_validator(mode="after")
    def _check_geocoder_url(self) -> Self:
        if self.geocoder and not self.geocoder_url:
            raise ValueError(
                f"geocoder {self.geocoder!r} needs geocoder_url, the URL of a server you may use"
            )
        return self
