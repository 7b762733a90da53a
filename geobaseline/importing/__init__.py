"""Adding items to a study, from tables and from media files that have GPS metadata."""

from geobaseline.importing.context import ImportResult
from geobaseline.importing.sources import add_items, import_items

__all__ = ["ImportResult", "add_items", "import_items"]
