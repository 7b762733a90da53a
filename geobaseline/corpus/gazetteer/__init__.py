"""The offline gazetteer: countries, regions, towns and landmarks, with multilingual names."""

from geobaseline.corpus.gazetteer.entries import Gazetteer, GazetteerEntry
from geobaseline.corpus.gazetteer.names import normalize_name
from geobaseline.corpus.gazetteer.store import load_gazetteer

__all__ = ["Gazetteer", "GazetteerEntry", "load_gazetteer", "normalize_name"]
