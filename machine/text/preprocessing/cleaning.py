"""Removes text that cameras and apps add to a query, and splits concatenated words."""

import re
from collections.abc import Sequence

from geobaseline.corpus.gazetteer import normalize_name

FILE_EXTENSION = re.compile(r"\.(jpe?g|png|gif|tiff?|heic|mov|mp4|m4v|avi|mpe?g|wmv|3gp)\b", re.I)
# Matches inside "TripToLisbon" and "Lisbon0031", but not inside "McAllen".
WORD_BOUNDARY = re.compile(r"(?<=[^\W\d][a-z]{2})(?=[A-Z\d])|(?<=\d)(?=[A-Z][a-z]{2})")
MACHINE_TAG = re.compile(r"\w+:\w+=(.*)")
INSTAGRAM_TAGS = {"instagramapp", "uploadedbyinstagram"}
# Instagram tags each upload with the name of its filter. These filter names are also toponyms.
INSTAGRAM_FILTERS = {
    *("aden", "amaro", "apollo", "brannan", "clarendon", "crema", "gotham", "hudson", "juno"),
    *("kelvin", "lark", "lordkelvin", "ludwig", "mayfair", "nashville", "normal", "reyes", "rise"),
    *("sierra", "sutro", "valencia", "walden", "willow"),
}


def clean_tags(tags: Sequence[str]) -> list[str]:
    """Expand the machine tags in `tags`, and drop the filter names of Instagram uploads."""
    if not INSTAGRAM_TAGS.isdisjoint(map(normalize_name, tags)):
        tags = [tag for tag in tags if normalize_name(tag) not in INSTAGRAM_FILTERS]
    return [variant for tag in tags for variant in _expand_machine_tag(tag)]


def _expand_machine_tag(tag: str) -> list[str]:
    """Split a `tag` such as "nara:place=Ohio" into one opaque term and its value.

    The full tag may recur in training and the value may be a toponym, but the namespace is not.
    """
    match = MACHINE_TAG.match(tag)
    return [normalize_name(tag), match[1]] if match else [tag]


def clean_text(text: str) -> str:
    """Remove file extensions and split camel case in `text`, which is often a file name."""
    return WORD_BOUNDARY.sub(" ", FILE_EXTENSION.sub("", text))
