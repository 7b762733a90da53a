"""Generates studies of any size, for benchmarks and fault tests."""

import secrets
from pathlib import Path

import numpy as np
import pandas as pd
from sqlalchemy import insert

from geobaseline.corpus.gazetteer import load_gazetteer
from geobaseline.corpus.items import Role
from geobaseline.corpus.media.generate import generate_clip
from geobaseline.corpus.media.prepare import prepare
from geobaseline.hits.schema import items
from geobaseline.study import Study

MAX_HARD_LINKS = 1000  # Windows allows 1,023.
WORDS = np.array([f"word{a}{b}" for a in "abcdefghijklmnopqrst" for b in "abcdefghijklmnopqrst"])


def generate_tagged_items(count: int, prefix: str) -> pd.DataFrame:
    """Generate `count` items near large towns, with ids that start with `prefix`.

    Three quarters of them have their town's name as a tag.
    """
    rng = np.random.default_rng(list(prefix.encode()))
    towns = load_gazetteer().get_largest_towns(1000)
    rows = [
        {
            "id": f"{prefix}-{index}",
            "lat": town.lat + rng.normal(0, 0.03),
            "lon": town.lon + rng.normal(0, 0.03),
            "user": f"{prefix}-uploader-{index // 3}",
            "tags": ",".join([*rng.choice(WORDS, 7), town.name.lower()][: 7 + bool(index % 4)]),
        }
        for index, town in enumerate(
            towns[town_index] for town_index in rng.integers(len(towns), size=count)
        )
    ]
    return pd.DataFrame(rows)


def add_videos(study: Study, count: int, role: Role = "main") -> None:
    """Add `count` videos with `role` to `study`. Their files are hard links to copies of a clip."""
    source = study.folder / ".clip.mp4"
    generate_clip(source, sign="", seed=0, seconds=1)
    rows = generate_tagged_items(count, role).assign(role=role, seconds=1.0).to_dict("records")
    for index, row in enumerate(rows):
        if index % MAX_HARD_LINKS == 0:
            clip = prepare(source, study.media_directory)
        for kind, name in {"sound": clip.sound, "picture": clip.picture}.items():
            row[kind] = secrets.token_hex(16) + Path(name).suffix
            (study.media_directory / row[kind]).hardlink_to(study.media_directory / name)
    with study.database.begin_write() as connection:
        connection.execute(insert(items), rows)


def create_serving_study(study_directory: Path, video_count: int, database: str = "") -> Study:
    """Create a study in `study_directory` with `video_count` videos, and no test or worker caps.

    `database` is a PostgreSQL URL, or "" for SQLite.
    """
    settings = {
        "qualification": {"required": False, "tutorial": False},
        "hits": {"max_per_worker": 10**6, "max_per_day": 10**6},
        "map": {"tiles": ""},
        "server": {"database": database},
    }
    study = Study.create(study_directory, settings)
    add_videos(study, video_count)
    return study
