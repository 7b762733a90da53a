"""Builds the demo: a small study of generated clips for real towns, with simulated workers."""

import random
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import joblib
import pandas as pd

from geobaseline.analysis.summary_types import Summary
from geobaseline.core.errors import InputError
from geobaseline.core.progress import ProgressCallback
from geobaseline.corpus.gazetteer import GazetteerEntry, load_gazetteer
from geobaseline.corpus.items import Role
from geobaseline.corpus.media.generate import generate_clip
from geobaseline.hits.settings.file import SettingsChanges
from geobaseline.importing import add_items
from geobaseline.launching import add_new_items
from geobaseline.reporting import report
from geobaseline.simulation.crowd import CrowdSimulation, SimulatedClock
from geobaseline.simulation.rehearsal import check_replaceable
from geobaseline.study import SETTINGS_FILE, Study

TITLE = "Demo: generated clips and simulated workers"
SETTINGS: SettingsChanges = {
    "study": {"title": TITLE},
    "machines": {"systems": ["text", "spatial-variance", "visual-nn", "gmm-ubm", "prior"]},
}
TRAINING_TOWN_COUNT = 8  # Towns that occur in the systems' training data.
CLIP_COUNTS = {"tutorial": 2, "qualification": 10, "training": 32, "main": 25}
VISITOR_ITEM_COUNT = 5  # Main items reserved for the visitor's worker link.
CLIP_SECONDS = 2
GENERIC_TAGS = ["holiday", "street", "walk", "family", "summer", "view", "trip", "morning"]


def make_demo(study_directory: Path, progress: ProgressCallback, *, for_visitors: bool) -> Summary:
    """Create the demo study in `study_directory`, and return its report's summary.

    An earlier simulation in that directory is replaced. If `for_visitors`, one HIT is left open,
    so that a worker link has work to offer. `progress` is called during each stage.
    """
    check_replaceable(study_directory)
    if (study_directory / SETTINGS_FILE).exists():
        shutil.rmtree(study_directory)
    clock = SimulatedClock()
    with (
        Study.create(study_directory, SETTINGS, simulated=True, clock=clock) as study,
        tempfile.TemporaryDirectory() as source_directory,
    ):
        items = _generate_items(Path(source_directory), progress)
        visitor_items = items.tail(VISITOR_ITEM_COUNT)
        for role, rows in items.drop(visitor_items.index).groupby("role"):
            _import_items(study, rows, role, progress)
        CrowdSimulation(study, clock, 0, progress).run_rounds()
        summary = report(study, progress=progress)
        if for_visitors:
            _import_items(study, visitor_items, "main", progress)
            add_new_items(study)
    return summary


def _import_items(study: Study, rows: pd.DataFrame, role: Role, progress: ProgressCallback) -> None:
    """Add `rows` to `study` with `role`. Raises `InputError` if any row is rejected."""
    if problems := add_items(study, rows, role=role, progress=progress).problems:
        raise InputError("\n".join(problems))


def _generate_items(output_directory: Path, progress: ProgressCallback) -> pd.DataFrame:
    """Generate a clip in `output_directory` for each item, and return the table of items."""
    items = pd.DataFrame(_plan_items(_select_towns(progress)))
    items["file"] = [str(output_directory / f"{item_id}.mp4") for item_id in items["id"]]
    clips = joblib.Parallel(-1, return_as="generator")(
        joblib.delayed(generate_clip)(
            Path(item.file),
            sign=item.sign,
            seed=seed,
            location_seed=item.town,
            seconds=CLIP_SECONDS,
        )
        for seed, item in enumerate(items.itertuples())
    )
    for completed_count, _ in enumerate(clips, 1):
        progress("Generating clips", completed_count, len(items))
    return items


def _select_towns(progress: ProgressCallback) -> list[GazetteerEntry]:
    """Sample towns, using only each country's largest whose name is ASCII and so fits a sign."""
    largest_by_country: dict[str, GazetteerEntry] = {}
    for town in load_gazetteer(progress=progress).get_largest_towns(300):
        if town.name.isascii():
            largest_by_country.setdefault(town.country, town)
    town_count = sum(CLIP_COUNTS.values()) - CLIP_COUNTS["training"]
    return random.Random(0).sample(list(largest_by_country.values()), town_count)


def _plan_items(towns: list[GazetteerEntry]) -> Iterator[dict[str, object]]:
    """Yield item rows in `towns`. A town's name may be on a sign, in the tags, or in neither."""
    rng = random.Random(0)
    training_towns, other_towns = towns[:TRAINING_TOWN_COUNT], iter(towns[TRAINING_TOWN_COUNT:])
    for role, count in CLIP_COUNTS.items():
        for index in range(count):
            uses_training_town = role == "training" or (role == "main" and index % 2)
            town = (
                training_towns[index // 2 % TRAINING_TOWN_COUNT]
                if uses_training_town
                else next(other_towns)
            )
            has_sign = role in ("tutorial", "qualification") or rng.random() < 0.6
            town_tags = [town.name.lower()] if rng.random() < 0.7 else []
            yield {
                "id": f"{role}-{index + 1:02}",
                "role": role,
                "lat": round(town.lat + rng.uniform(-0.01, 0.01), 5),
                "lon": round(town.lon + rng.uniform(-0.01, 0.01), 5),
                "user": f"simulated-{role}-{index + 1}",
                "tags": ",".join(sorted([*town_tags, *rng.sample(GENERIC_TAGS, 2)])),
                "licence": "CC0",
                "credit": "Generated by geobaseline",
                "sign": town.name if has_sign else "",
                "town": town.id,
            }
