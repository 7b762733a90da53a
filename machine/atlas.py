"""The atlas: about 2,500 notable towns and landmarks that together cover the world.

It is the support of discrete location distributions: a system that predicts a distribution gives
one probability per atlas entry.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from geobaseline.core.progress import ProgressCallback
from geobaseline.corpus.gazetteer import Gazetteer, load_gazetteer
from geobaseline.corpus.gazetteer.landmarks import read_landmark_table
from geobaseline.corpus.sphere import EARTH_RADIUS_KM, FloatArray, convert_to_vectors

TOWN_COUNT = 2200
MIN_TOWN_POPULATION = 5000
SUBURB_KM = 20.0

# The prior weight of a town grows with its population, its name count and its country's income.
# These constants are rough estimates, checked against the coordinates of Flickr photos.
POPULATION_EXPONENT = 0.6
NAME_COUNT_EXPONENT = 1.5
HIGH_INCOME_FACTOR = 4.0
HIGH_INCOME_COUNTRIES = (
    "AD AE AT AU BE BH CA CH CL CY CZ DE DK EE ES FI FR GB GR HK HR HU IE IL IS IT JP KR KW LI LT "
    "LU LV MC MO MT NL NO NZ PL PR PT QA SE SG SI SK SM TW US UY VA"
)
US_FACTOR = 2.0
LANDMARK_QUANTILE = 0.9  # Every landmark gets this quantile of the towns' weights.


@dataclass(frozen=True)
class Atlas:
    """Parallel arrays with one element per entry: the towns, then the landmarks."""

    name: list[str]
    area: list[str]  # Qualifies the name in a caption: the country, or the US state.
    country: list[str]  # ISO 3166 codes.
    is_landmark: NDArray[np.bool_]
    lat: FloatArray
    lon: FloatArray
    prior: FloatArray  # Expected fraction of all videos; sums to 1.
    tree: KDTree  # Over the entries' unit vectors.

    def __len__(self) -> int:
        return len(self.name)

    def get_label(self, entry_index: int) -> str:
        """Return the name and area at `entry_index`, such as "Lyon, France"."""
        return ", ".join(dict.fromkeys([self.name[entry_index], self.area[entry_index]]))

    def find_nearest(self, lat: ArrayLike, lon: ArrayLike) -> NDArray[np.intp]:
        """Return the index of the entry nearest to each (`lat`, `lon`), in degrees."""
        return self.tree.query(convert_to_vectors(lat, lon))[1]


def load_atlas(progress: ProgressCallback) -> Atlas:
    """Return the cached atlas. `progress` reports the gazetteer's build, if one is needed."""
    load_gazetteer(progress=progress)
    return _build_atlas()


@cache
def _build_atlas() -> Atlas:
    gazetteer = load_gazetteer()
    towns = _select_towns(gazetteer)
    landmarks = read_landmark_table().select(["caption", "country", "lat", "lon"]).to_pandas()
    landmarks = landmarks[landmarks["caption"] != ""].rename(columns={"caption": "name"})
    landmarks["area"] = [gazetteer.countries[code].name for code in landmarks["country"]]
    landmarks["weight"] = towns["weight"].quantile(LANDMARK_QUANTILE)
    entries = pd.concat([towns, landmarks])
    entries["weight"] *= np.where(entries["country"] == "US", US_FACTOR, 1)
    lat, lon, weights = entries[["lat", "lon", "weight"]].to_numpy(float).T
    return Atlas(
        name=entries["name"].tolist(),
        area=entries["area"].tolist(),
        country=entries["country"].tolist(),
        is_landmark=np.arange(len(entries)) >= len(towns),
        lat=lat,
        lon=lon,
        prior=weights / weights.sum(),
        tree=KDTree(convert_to_vectors(lat, lon)),
    )


def _select_towns(gazetteer: Gazetteer) -> pd.DataFrame:
    """Select the highest-weight towns of `gazetteer` without suburbs, plus one per country."""
    columns = ["name", "country", "lat", "lon", "population", "name_count", "region_id"]
    is_large = gazetteer.get_column("population") >= MIN_TOWN_POPULATION
    is_eligible = gazetteer.is_kind("town") & is_large
    towns = gazetteer.entries.select(columns).filter(is_eligible).to_pandas()
    towns["weight"] = (
        towns["population"] ** POPULATION_EXPONENT
        * (1.0 + towns["name_count"]) ** NAME_COUNT_EXPONENT
        * np.where(towns["country"].isin(HIGH_INCOME_COUNTRIES.split()), HIGH_INCOME_FACTOR, 1)
    )
    towns = towns.sort_values("weight", ascending=False, kind="stable", ignore_index=True)

    # A suburb is within `SUBURB_KM` of a higher-weight town in the same country.
    top_towns = towns.head(2 * TOWN_COUNT)
    tree = KDTree(convert_to_vectors(top_towns["lat"], top_towns["lon"]))
    city_rows, suburb_rows = tree.query_pairs(SUBURB_KM / EARTH_RADIUS_KM, output_type="ndarray").T
    countries = top_towns["country"].to_numpy()
    suburb_rows = suburb_rows[countries[city_rows] == countries[suburb_rows]]
    selected_towns = top_towns.drop(suburb_rows).head(TOWN_COUNT)
    towns = towns.loc[selected_towns.index.union(towns.drop_duplicates("country").index)]

    names = gazetteer.entries["name"]
    towns["area"] = [
        names[region].as_py() if code == "US" and region >= 0 else gazetteer.countries[code].name
        for code, region in zip(towns["country"], towns["region_id"], strict=True)
    ]
    return towns
