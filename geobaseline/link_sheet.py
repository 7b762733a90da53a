"""The workers' links as a CSV file, for a mail merge. Unlike `links`, this imports pandas."""

import tempfile
from pathlib import Path

import pandas as pd

from geobaseline.corpus.tables import write_table
from geobaseline.links import list_links
from geobaseline.study import Study


def build_link_sheet(study: Study, *, base_url: str = "") -> bytes:
    """Return the personal links of `study` as CSV, with `base_url` in place of the default.

    The file is not stored in the study directory, where a worker's withdrawal would not erase it.
    """
    links = pd.DataFrame(map(vars, list_links(study, base_url=base_url)))
    with tempfile.TemporaryDirectory() as temporary_directory:
        csv_path = Path(temporary_directory) / "links.csv"
        write_table(links.reindex(columns=["worker", "name", "url", "used"]), csv_path)
        return csv_path.read_bytes()
