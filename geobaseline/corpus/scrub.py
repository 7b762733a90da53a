"""Removes the coordinates that uploaders wrote in tags, titles and descriptions.

The functions never see an item's ground truth, so their output cannot leak it indirectly.
"""

import re
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate, filterfalse

from geobaseline.corpus import coordinate_patterns

# Removing one match can join the halves of another, so scrubbing repeats up to this many times.
MAX_PASSES = 8

_CHARACTER_PREFILTER = re.compile(r"[\d/=:]")


def scrub_text(text: str) -> str:
    """Remove all coordinates from a title or description.

    Args:
        text: The uploader's text.

    Returns:
        The stripped text, with a space in place of each match, or "" if coordinates still remain
        after `MAX_PASSES` passes.
    """
    text = text.strip()
    for _ in range(MAX_PASSES):
        spans = _find_coordinate_spans(text)
        if not spans:
            return text
        starts = [0, *accumulate((end for _, end in spans), max)]
        ends = [*(start for start, _ in spans), len(text)]
        segments = (text[start:end].strip(" ") for start, end in zip(starts, ends, strict=True))
        text = " ".join(segment for segment in segments if segment.strip(",;")).strip()
    return ""


def scrub_tags(tags: str) -> tuple[str, ...]:
    """Split a list of tags, and remove those that contain all or part of a coordinate.

    Args:
        tags: The uploader's tags, separated by commas.

    Returns:
        The remaining non-empty tags, stripped, in their original order.
    """
    all_tags = tuple(filter(None, map(str.strip, tags.split(","))))
    candidate_tags = tuple(filter(_CHARACTER_PREFILTER.search, filterfalse(str.isalpha, all_tags)))
    if not candidate_tags:
        return all_tags
    leaking_tags = _find_leaking_tags(candidate_tags, "geotagged" in all_tags)
    return tuple(filterfalse(leaking_tags.__contains__, all_tags)) if leaking_tags else all_tags


def _replace_homoglyphs(text: str) -> str:
    """Replace the homoglyphs in `text` with keyboard characters, preserving all offsets."""
    return text if text.isascii() else text.translate(coordinate_patterns.HOMOGLYPHS)


def _find_coordinate_spans(text: str) -> list[tuple[int, int]]:
    """Return the sorted `(start, end)` offsets of coordinates in `text`. Spans may overlap."""
    if not _CHARACTER_PREFILTER.search(text):
        return []
    text = _replace_homoglyphs(text)
    if not (
        coordinate_patterns.SYMBOL_PREFILTER.search(text)
        or coordinate_patterns.LABEL_PREFILTER.search(text.lower())
    ):
        return []
    spans = [match.span() for match in coordinate_patterns.COORDINATES.finditer(text)]
    if "/" in text:
        urls = coordinate_patterns.URL.finditer(text)
        spans += [url.span() for url in urls if coordinate_patterns.MAP_URL.search(url[0])]
    return sorted(spans)


@lru_cache(maxsize=1 << 14)  # Uploaders often apply the same tags to many items.
def _find_leaking_tags(tags: tuple[str, ...], is_geotagged: bool) -> frozenset[str]:
    """Return the `tags` that must be removed so that the rest contain no coordinates."""
    leaking_tags: set[str] = set()
    for _ in range(MAX_PASSES):
        coordinate_tags = _find_coordinate_tags(
            [tag for tag in tags if tag not in leaking_tags], is_geotagged
        )
        if not coordinate_tags:
            return frozenset(leaking_tags)
        leaking_tags |= coordinate_tags
    return frozenset(tags)


def _find_coordinate_tags(tags: list[str], is_geotagged: bool) -> set[str]:
    """Return the `tags` that match in one pass. If `is_geotagged`, one long number also matches."""
    coordinate_tags: set[str] = set()
    if spans := _find_coordinate_spans(",".join(tags)):
        starts = list(accumulate(len(tag) + 1 for tag in tags))
        for start, end in spans:
            coordinate_tags.update(
                tags[bisect_right(starts, start) : bisect_right(starts, end - 1) + 1]
            )
    numeric_tags = set()
    for tag in tags:
        if coordinate_patterns.COORDINATE_TAG.fullmatch(_replace_homoglyphs(tag)):
            coordinate_tags.add(tag)
        elif (
            len(tag) >= 6
            and tag.lstrip("+-").isdigit()
            and not coordinate_patterns.DATE.fullmatch(tag)
        ):
            numeric_tags.add(tag)
    # 48858370 and 2294481 are coordinates without decimal points. One alone may be a postcode.
    if len(numeric_tags) > 1 or coordinate_tags:
        return coordinate_tags | numeric_tags
    return {tag for tag in numeric_tags if is_geotagged and len(tag) > 6}
