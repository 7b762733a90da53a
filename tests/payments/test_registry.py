"""Tests of the recruiter registry."""

import subprocess
import sys
from typing import get_protocol_members

import pytest

from geobaseline.core.errors import InputError
from geobaseline.hits.accounting.schema import PLATFORM_REWARD_PREDICATE
from geobaseline.hits.recruiters import (
    LINK_RECRUITER,
    RECRUITERS,
    get_capabilities,
    get_platform,
    get_recruiter,
    is_platform,
)
from geobaseline.hits.recruiters.protocol import Platform, Recruiter
from geobaseline.hits.settings.sections import PaySettings


def test_recruiter_implements_declared_protocol(recruiter):
    protocol = Platform if is_platform(recruiter) else Recruiter
    assert get_protocol_members(protocol) <= set(dir(get_recruiter(recruiter, PaySettings())))


def test_reward_index_exempts_exactly_recruiters_without_platform():
    # Their workers have one completion code for all rewards, which the unique index would reject.
    for name in RECRUITERS:
        assert (f"recruiter <> '{name}'" in PLATFORM_REWARD_PREDICATE) == (not is_platform(name))


def test_get_capabilities_rejects_unknown_name():
    with pytest.raises(
        InputError, match=r"Unknown recruiter 'other'\. Choose from: link, prolific"
    ):
        get_capabilities("other")


def test_get_platform_rejects_link_recruiter():
    with pytest.raises(InputError, match="'link' is not a platform"):
        get_platform(LINK_RECRUITER, PaySettings())


def test_registry_imports_no_slow_library():
    script = "import sys, geobaseline.hits.recruiters; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    slow_libraries = {"babel", "boto3", "numpy", "pydantic", "requests", "sqlalchemy", "tenacity"}
    assert slow_libraries.isdisjoint(module_names)
