"""Recognizes the MediaEval Placing Task's files, most of which have no header."""

import re
from pathlib import Path

from geobaseline.core.errors import InputError

_NUMBER = r"\s*[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?\s*"
_RUN_LINE = re.compile(rf"[^;]+;({_NUMBER};{_NUMBER}|;)[;\s]*")
_METADATA_2013 = re.compile(r'\d+,\d+,\d+@N\d+,"?https?://')
_METADATA_2013_HEADER = (
    "photoID,accuracy,userID,photoLink,photoTags,DateTaken,DateUploaded,views,licenseID"
)
TABLE_NAME = re.compile(r"latlng|^metadata_\d|placing|^me\d\dpt_", re.IGNORECASE)


def get_run_layout(path: Path) -> tuple[str, list[str]]:
    """Return the delimiter and columns of the run at `path`. 2016 runs have longitude first."""
    if path.name.lower().startswith("me16pt_"):
        return "\t", ["id", "lon", "lat"]
    return ";", ["id", "lat", "lon"]


def detect_headerless_layout(path: Path, first_line: str) -> tuple[str, list[str]] | None:
    """Infer a Placing Task file's delimiter and header from its `path` and `first_line`.

    Returns None if the file is not in one of the task's headerless formats.
    """
    if _METADATA_2013.match(first_line):
        return ",", _METADATA_2013_HEADER.split(",")
    if _RUN_LINE.fullmatch(first_line.replace('"', "")):
        return ";", ["id", "lat", "lon"]
    cells = first_line.split("\t")
    if not any(character.isdigit() for character in cells[0]):
        return None
    if len(cells) == 3 and get_run_layout(path)[0] == "\t":
        return get_run_layout(path)
    if path.name.startswith("mediaeval2016_placing_"):
        column_names = ["id", "", "lon", "lat"] if "_train_" in path.name else ["id"]
        return "\t", column_names + [""] * (len(cells) - len(column_names))
    return None


def find_latlng_file(path: Path) -> Path:
    """Return the `latlng` file that holds the coordinates of the 2013 metadata at `path`."""
    latlng_files = sorted(
        sibling
        for sibling in path.parent.iterdir()
        if "latlng" in sibling.name.lower() and sibling.name[0] != "." and sibling.is_file()
    )
    if len(latlng_files) != 1:
        file_list = " and ".join(sibling.name for sibling in latlng_files) or "none"
        raise InputError(
            t"{path} is metadata of the 2013 Placing Task, whose coordinates are in a latlng file. "
            t"Its directory must contain exactly one such file, but contains {file_list}."
        )
    return latlng_files[0]
