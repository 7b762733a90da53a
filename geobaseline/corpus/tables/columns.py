"""The schema of each kind of table, which maps a file's headings to canonical column names."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from geobaseline.core.errors import InputError
from geobaseline.corpus.tables import limits

MAX_HEADER_ROW = 50

# Patterns match a heading's letters and digits, in lower case: `Latitude (deg)` is `latitudedeg`.
_ITEM_NOUN = "(video|photo|image|img|item|clip|media|recording|query)"
_UNIT = "(in|deg|degrees?|dd|dms|dec|decimal|wgs84)*"
_TRUTH_QUALIFIER = "(true|truth|actual|gt)?(gps|geo|decimal)?"
_ESTIMATE_QUALIFIER = (
    "(pred|predicted|prediction|guess|guessed|est|estimated|answer|marker)?(gps|geo)?"
)
_ID_PATTERNS = {
    "id": f"{_ITEM_NOUN}?id|identifier|hash",
    "file": f"(source)?file(name|path)?|path|{_ITEM_NOUN}(file(name)?|path)",
}


def _build_coordinate_patterns(qualifier: str) -> dict[str, str]:
    """Return the coordinate columns' patterns, allowing `qualifier` as a prefix or suffix."""
    return {
        "lat": f"{qualifier}lat(itude)?{_UNIT}(n|north)?{qualifier}"
        "|breite(ngrad)?|latitud|latitudine",
        "lon": f"{qualifier}(lng|lon(g|gitude)?){_UNIT}(e|east)?{qualifier}"
        "|länge(ngrad)?|longitud|longitudine",
        "lat_ref": "(gps)?latituderef",
        "lon_ref": "(gps)?longituderef",
        "position": f"{qualifier}(lat(itude)?(lng|lon(g|gitude)?)|coord(inate)?s"
        "|position|location|gps)",
        "x": "x",
        "y": "y",
    }


def normalize_heading(heading: str) -> str:
    """Return the letters and digits of `heading`, in lower case."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).lower())


@dataclass(frozen=True)
class TableSchema:
    """The columns that one kind of table can have, as a pattern of headings for each name."""

    patterns: Mapping[str, str]
    verbatim_pattern: str | None = None  # Matching headings keep their original names.

    def match_heading(self, heading: str) -> str | None:
        """Return the name of the column that `heading` denotes, or None if it is unknown."""
        if self.verbatim_pattern and re.match(self.verbatim_pattern, heading.strip()):
            return heading.strip()
        match = self._combined_pattern.fullmatch(normalize_heading(heading[:100]))
        return match.lastgroup if match else None

    @cached_property
    def _combined_pattern(self) -> re.Pattern[str]:
        return re.compile(
            "|".join(f"(?P<{name}>{pattern})" for name, pattern in self.patterns.items())
        )

    def score_header(self, row: Sequence[str]) -> int:
        """Count the known columns in `row`. A single one scores 0 unless it is `id` or `file`."""
        names = {self.match_heading(cell) for cell in row[: limits.MAX_COLUMNS] if cell} - {None}
        return len(names) if len(names) > 1 or names & {"id", "file"} else 0

    def locate_columns(self, header: Sequence[str], path: Path) -> dict[str, int]:
        """Map the name of each known column to its index in `header`.

        Raises:
            InputError: Naming `path`, if there are too many columns or two match the same name.
        """
        limits.check_column_count(path, len(header))
        indexes_by_name: dict[str, list[int]] = {}
        for index, heading in enumerate(header):
            if name := self.match_heading(heading):
                indexes_by_name.setdefault(name, []).append(index)
        column_indexes = {}
        for name, indexes in indexes_by_name.items():
            if name in ("position", "x", "y") and "lat" in indexes_by_name:
                continue
            exact_indexes = [
                index
                for index in indexes
                if normalize_heading(header[index]) == normalize_heading(name)
            ]
            # `lat` beside `pred_lat` may be the ground truth, which would get a perfect score.
            if exact_indexes and name not in ("lat", "lon"):
                indexes = exact_indexes
            if len(indexes) > 1:
                raise make_ambiguous_column_error(path, name, [header[index] for index in indexes])
            column_indexes[name] = indexes[0]
        return column_indexes


ITEM_SCHEMA = TableSchema(
    _ID_PATTERNS
    | _build_coordinate_patterns(_TRUTH_QUALIFIER)
    | {
        "user": "(user|uploader|owner)(id|nsid)?|uid",
        "title": f"{_ITEM_NOUN}?title",
        "tags": "(user)?tags|keywords",
        "spaced_tags": "phototags",  # Space-separated tags of the 2013 Placing Task.
        "description": f"{_ITEM_NOUN}?description",
        "home": "(user|uploader)?home(town|location)?",
        "licence": "licen[cs]e(name)?",
        "flickr_licence": "licenseid",
        "credit": "credits?|attribution",
        "role": "role",
    }
)

_ESTIMATE_PATTERNS = (
    _ID_PATTERNS
    | _build_coordinate_patterns(_ESTIMATE_QUALIFIER)
    | {"condition": "condition", "simulated": "simulated"}
)

ANSWER_SCHEMA = TableSchema(
    _ESTIMATE_PATTERNS
    | {
        "worker": "(worker|participant|player|annotator)(id)?|prolificpid",
        "seconds": "(time|duration)?(in)?(seconds|secs?)|times",
        "counted": "counted",
        "played": "played",
        "same_as_before": "sameasbefore",
        "cues": "cues",
        "comment": "comments?(box)?",
        "answers_wanted": "answerswanted",
        "success_km": "successkm",
        "failure_km": "failurekm",
    },
    verbatim_pattern=r"(Input|Answer)\.|(AssignmentStatus|WorkTimeInSeconds|Reject)$",  # MTurk's.
)

PREDICTION_SCHEMA = TableSchema(
    _ESTIMATE_PATTERNS
    | {"system": "system", "radius_km": "radius(in)?km", "evidence": "evidence", "match": "match"}
)


def make_missing_header_error(path: Path, first_row: str) -> InputError:
    """Create the error for a file at `path` without a header, quoting its `first_row`."""
    if not first_row.strip():
        return InputError(t"{path} is empty.")
    return InputError(
        t"{path} has no header in its first {MAX_HEADER_ROW} rows: it begins "
        t"{first_row.strip()[:80]!r}. Put a row that names the columns, such as id,lat,lon, "
        t"above the data."
    )


def make_ambiguous_column_error(path: Path, name: str, headings: Sequence[str]) -> InputError:
    """Create the error for several `headings` in `path` that match the column `name`."""
    heading_list = " and ".join(repr(heading.strip()) for heading in headings)
    return InputError(
        t"{path}: the columns {heading_list} could each be {name}. Rename or remove one."
    )
