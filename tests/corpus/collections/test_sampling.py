"""Sampling videos, and assigning them to regions and cities."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geobaseline.core.errors import InputError
from geobaseline.corpus.collections.regions import assign_circles, assign_regions, find_city
from geobaseline.corpus.collections.sampling import sample_videos
from geobaseline.corpus.collections.videos import Circle, Video


def make_video(index, user="", lat=0.0, lon=0.0):
    return Video(str(index), lat, lon, user, "", "", "", "", "", True, "")


@given(
    rows=st.lists(st.tuples(st.sampled_from("abcdef"), st.sampled_from("XYZ")), max_size=40),
    first_count=st.integers(0, 10),
    extra_count=st.integers(0, 10),
    seed=st.integers(),
    per_uploader=st.integers(1, 3),
)
def test_sample_videos_respects_cap_and_extends_deterministically(
    rows, first_count, extra_count, seed, per_uploader
):
    pool = [make_video(index, user) for index, (user, _) in enumerate(rows)]
    groups = {str(index): group for index, (_, group) in enumerate(rows)}
    options = {"seed": seed, "per_uploader": per_uploader, "groups": groups}

    full_sample = sample_videos(pool, first_count + extra_count, **options)
    initial_sample = sample_videos(pool[::-1], first_count, **options)
    assert (
        initial_sample + sample_videos(pool, extra_count, selected_videos=initial_sample, **options)
        == full_sample
    )
    assert max(Counter(v.user for v in full_sample).values(), default=0) <= per_uploader
    max_count = sum(min(per_uploader, n) for n in Counter(v.user for v in pool).values())
    assert len(set(full_sample)) == min(first_count + extra_count, max_count)


def test_sample_videos_depends_on_seed_and_exempts_empty_uploader():
    pool = [make_video(index) for index in range(100)]
    first_sample, second_sample = (
        sample_videos(pool, 10, seed=seed, per_uploader=1) for seed in (1, 2)
    )
    assert len(first_sample) == 10 and set(first_sample) != set(second_sample)


def test_sample_videos_balances_groups_until_exhausted():
    groups = dict(enumerate("E" * 90 + "A" * 8 + "O" * 2))
    groups = {str(index): group for index, group in groups.items()}
    sample = sample_videos(map(make_video, groups), 12, seed=0, per_uploader=1, groups=groups)
    assert Counter(groups[v.id] for v in sample) == {"E": 5, "A": 5, "O": 2}


def test_assign_circles_crosses_antimeridian():
    west, east = Circle(0, 179.9, 50), Circle(0, -179.5, 50)
    videos = [make_video(1, lon=-179.95), make_video(2, lon=-179.6), make_video(3, lon=170)]
    assert assign_circles(videos, [west, east]) == {"1": west, "2": east}


@pytest.mark.slow
def test_region_and_city_lookups_use_gazetteer():
    videos = [
        make_video(1, "", 48.86, 2.29),
        make_video(2, "", -22.56, 17.08),
        make_video(3, "", 40.7, -74),
    ]
    assert list(assign_regions(videos, "country").values()) == ["FR", "NA", "US"]
    assert list(assign_regions(videos, "continent").values()) == ["EU", "AF", "NA"]
    assert find_city("paris") == pytest.approx((48.85, 2.35), abs=0.1)
    assert find_city("Paris, Texas") == pytest.approx((33.66, -95.56), abs=0.1)
    assert find_city("-33.9, 151.2") == (-33.9, 151.2)
    with pytest.raises(InputError, match="No town matches 'Paris, Peru'"):
        find_city("Paris, Peru")
