"""Serializes the data for the page's gallery of cases.

The data is written as a script, because a page opened from `file://` cannot fetch JSON. The keys
are read by `static/report/gallery.js` and `card.js`.
"""

import json
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from geobaseline.analysis.cases import CASES, classify_items
from geobaseline.analysis.comparison import Comparison
from geobaseline.analysis.report.formatting import CASE_LABELS
from geobaseline.analysis.report.media import MediaDirectory
from geobaseline.analysis.results import Results
from geobaseline.analysis.summary_types import ConditionSummary, Statistics
from geobaseline.corpus.conditions import CONDITIONS, ConditionName
from geobaseline.corpus.items import TEXT_FIELDS, Item, TextField, build_view

DECIMALS = {"lat": 5, "lon": 5, "error_km": 3, "radius_km": 3, "seconds": 1}


def build_gallery_script(
    results: Results,
    comparisons: Mapping[ConditionName, Comparison],
    statistics: Statistics,
    media: MediaDirectory,
) -> str:
    """Return a script that defines `GALLERY` for the answered items of `results`.

    `comparisons` provides the answers and predictions, and `statistics` the agreed failures. The
    clips and thumbnails that the script refers to are added to `media`.
    """
    answered_comparisons = [
        comparison for comparison in comparisons.values() if len(comparison.answers)
    ]
    item_ids = {
        item_id
        for comparison in answered_comparisons
        for item_id in comparison.items["id"].tolist()
    }
    text_fields = results.design.get("text") or TEXT_FIELDS
    items = _restrict_to_visible_text(
        results.items[results.items["id"].isin(item_ids)], text_fields
    )
    data = {
        "cases": [{"key": case, "name": CASE_LABELS[case]} for case in CASES],
        "items": _serialize_items(items, media),
        "matches": _serialize_matches(results, item_ids, media),
        "conditions": [
            _serialize_condition(
                comparison, pd.Index(items["id"]), statistics["conditions"][comparison.condition]
            )
            for comparison in answered_comparisons
        ],
    }
    # Browsers parse a JSON string faster than the equivalent object literal.
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return f"const GALLERY = JSON.parse({json.dumps(text)});\n"


def _restrict_to_visible_text(
    items: pd.DataFrame, text_fields: Collection[TextField]
) -> pd.DataFrame:
    """Return `items` with only the scrubbed `text_fields`, which is all that workers could read."""
    text_condition = next(name for name in CONDITIONS if "text" in CONDITIONS[name].inputs)
    views = [
        build_view(
            Item("", title=title, tags=tags, description=description), text_condition, text_fields
        )
        for title, tags, description in items[["title", "tags", "description"]].to_numpy()
    ]
    return items.assign(
        title=[view.title for view in views],
        tags=[", ".join(view.tags) for view in views],
        description=[view.description for view in views],
    )


def _serialize_items(items: pd.DataFrame, media: MediaDirectory) -> dict[str, list[object]]:
    columns = _serialize_columns(
        items, "id", "lat", "lon", "title", "tags", "description", "licence", "credit"
    )
    for path_column in ("sound", "picture"):
        clips = media.link_clips(items, path_column)
        columns[path_column] = [clips.get(item_id) for item_id in items["id"].tolist()]
    columns["hasMedia"] = ((items["sound"] != "") | (items["picture"] != "")).tolist()
    return columns


def _serialize_condition(
    comparison: Comparison, item_ids: pd.Index, summary: ConditionSummary
) -> dict[str, object]:
    """Serialize `comparison` and its `summary` as lists with one entry per item.

    `item` holds each item's index in `item_ids`. The lists under `answers` have one entry per
    answer instead, and `firstAnswer` holds the offset of each item's first.
    """
    answers = comparison.answers.sort_values(["item", "error_km"])
    agreed_failure_ids = [failure["id"] for failure in summary["agreed_but_wrong"]]
    consensus = comparison.consensus.assign(error_km=comparison.humans["consensus"].errors_km)
    return {
        "key": comparison.condition,
        "name": CONDITIONS[comparison.condition].report_label,
        "item": item_ids.get_indexer(comparison.items["id"]).tolist(),
        "agreedButWrong": np.flatnonzero(comparison.items["id"].isin(agreed_failure_ids)).tolist(),
        "firstAnswer": [0, *np.bincount(answers["item"]).cumsum().tolist()],
        "answers": _serialize_columns(
            answers, "worker", "lat", "lon", "error_km", "seconds", "cues", "comment"
        ),
        "consensus": _serialize_columns(consensus, "lat", "lon", "error_km"),
        "systems": [
            {"name": name, "case": classify_items(comparison, name).tolist()}
            | _serialize_columns(run, "lat", "lon", "error_km", "radius_km", "evidence", "match")
            for name, run in comparison.machines.items()
        ],
    }


def _serialize_matches(
    results: Results, item_ids: set[str], media: MediaDirectory
) -> list[dict[str, str]]:
    """List the training items of `results` that predictions for `item_ids` matched.

    Each gets a thumbnail in `media`, and one without a usable image is omitted.
    """
    if results.training is None:
        return []
    matched_ids = results.predictions["match"][results.predictions["id"].isin(item_ids)]
    training = results.training[results.training["id"].isin(matched_ids.unique())]
    training = training.assign(address=training["id"].map(media.create_thumbnails(training)))
    return training[["id", "address", "licence", "credit"]].dropna().to_dict("records")


def _serialize_columns(frame: pd.DataFrame, *names: str) -> dict[str, list[object]]:
    """Return the columns `names` of `frame` as lists, with None for each missing value.

    A column with no values at all becomes an empty list.
    """
    columns = {}
    for name in names:
        values = frame[name]
        if name in DECIMALS:
            values, present_mask = values.round(DECIMALS[name]), np.isfinite(values)
        else:
            present_mask = values.fillna("") != ""
        nullable_values = values.astype(object).where(present_mask, None)
        columns[name] = nullable_values.tolist() if present_mask.any() else []
    return columns
