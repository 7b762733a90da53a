"""Derives the short forms of official names, such as "Frankfurt", "St Ives" and "Yorkshire"."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

DIRECTION_PATTERN = "North|South|East|West|Central|Greater"
AREA_TYPE_PATTERN = (
    "County|Province|Region|Prefecture|Governorate|Oblast|Krai|District|State|Department|Islands?"
    "|Voivodeship|Municipality|Community|Canton|City|Metropolitan Area|län|fylke|megye|Shi|Sheng"
)

type RewriteRules = tuple[tuple[str, str], ...]  # Pairs of a regex and its replacement.

TOWN_RULES = (
    (r"[ -](am|an der|im|upon|on|sur|en|aan den?|nad|de la|del|di|sul)[ -].*| \(.*| City$", ""),
    (r"^Sainte?[ -]", "St "),
    (r"^St\.? ", "Saint "),
    (r"^Mount ", "Mt "),
    (r"^Fort ", "Ft "),
)
REGION_RULES = (
    (rf"^({AREA_TYPE_PATTERN}) (of )?| ({AREA_TYPE_PATTERN})$", ""),
    (rf"^({DIRECTION_PATTERN}) | ({DIRECTION_PATTERN})$", ""),
    (r" and .*", ""),
    (r".* and ", ""),
    (r"^(..+)[省市県縣府都]$", r"\1"),
)


def derive_short_names(
    names: pa.ChunkedArray, rules: RewriteRules
) -> tuple[pa.ChunkedArray, NDArray]:
    """Apply each of `rules` to `names`, and return the results with their indices in `names`."""
    chunks, source_rows = [], []
    for pattern, replacement in rules:
        is_match = pc.match_substring_regex(names, pattern)
        chunks += pc.replace_substring_regex(names.filter(is_match), pattern, replacement).chunks
        source_rows.append(np.flatnonzero(is_match))
    return pa.chunked_array(chunks, names.type), np.concatenate(source_rows)
