"""The registry of recruiters, which admit and pay workers. Only the database assigns work.

To add a platform, write a module whose class implements `protocol.Platform`, and list the class in
`_RECRUITER_CLASSES`. Other code reads its `RecruiterCapabilities`, and never compares its name.

The command line imports this package to build `--help`, so a recruiter imports its HTTP client
only when it sends a request.
"""

import functools
from typing import TYPE_CHECKING, cast

from geobaseline.core.errors import InputError
from geobaseline.hits.recruiters import link, mturk, prolific
from geobaseline.hits.recruiters.protocol import Platform, Recruiter, RecruiterCapabilities

if TYPE_CHECKING:
    from geobaseline.hits.settings.sections import PaySettings

_RECRUITER_CLASSES: tuple[type[Recruiter], ...] = (
    link.LinkRecruiter,
    prolific.ProlificRecruiter,
    mturk.MTurkRecruiter,
)
_CLASSES_BY_NAME = {cls.capabilities.name: cls for cls in _RECRUITER_CLASSES}

RECRUITERS = {name: cls.capabilities for name, cls in _CLASSES_BY_NAME.items()}
"""Each recruiter's capabilities by name, in display order."""

PLATFORM_NAMES = tuple(name for name in RECRUITERS if RECRUITERS[name].is_platform)
"""The names of the recruiters that are platforms, for SQL `IN` filters."""

LINK_RECRUITER = link.LinkRecruiter.capabilities.name
"""The name of the default recruiter, which is stored with every worker who has a link."""


def get_capabilities(name: str) -> RecruiterCapabilities:
    """Return the capabilities of the recruiter `name`. Raises `InputError` if it is unknown."""
    if name not in RECRUITERS:
        raise InputError(f"Unknown recruiter {name!r}. Choose from: {', '.join(RECRUITERS)}.")
    return RECRUITERS[name]


def is_platform(name: str) -> bool:
    """Return whether the recruiter `name` is a platform. Raises `InputError` if it is unknown."""
    return get_capabilities(name).is_platform


def get_recruiter(name: str, pay: PaySettings) -> Recruiter:
    """Return the recruiter `name`, configured by `pay`. Raises `InputError` if it is unknown."""
    return get_platform(name, pay) if is_platform(name) else _CLASSES_BY_NAME[name](pay)


@functools.lru_cache(maxsize=8)  # Cached so that a server reuses its HTTP connections.
def get_platform(name: str, pay: PaySettings) -> Platform:
    """Return the platform `name`, configured by `pay`. Raises `InputError` if it is no platform."""
    if not is_platform(name):
        raise InputError(
            f"Recruiter {name!r} is not a platform. Choose from: {', '.join(PLATFORM_NAMES)}."
        )
    return cast(Platform, _CLASSES_BY_NAME[name](pay))
