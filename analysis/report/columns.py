"""The columns that several of the report's tables share."""

from geobaseline.analysis.report.formatting import (
    format_kilometres,
    format_percent,
    format_significant,
)
from geobaseline.analysis.report.table import Column

CONDITION = Column("condition", "Condition")
SYSTEM = Column("system", "System")
ITEM = Column("id", "Item")
WORKER = Column("worker", "Worker")
COMPETITOR = Column("who", "Who")  # A human baseline, a system or a team.

SAMPLE_SIZE = Column("n", "n", format_significant)
ANSWER_COUNT = Column("answers", "Answers", format_significant)
MEDIAN = Column("median_km", "Median error, km", format_kilometres)

# For rows that have the keys of a `ScoredAccuracy`, and their condition's `success_km`.
SCORE_COLUMNS = (
    Column("median_km", "Median error, km", format_kilometres, has_interval=True),
    Column("success_km", "Success, km", format_significant),
    Column("success", "Successes", format_percent, has_interval=True),
)
