"""Distance errors of an assignment's answers, which determine qualification and bonuses."""

from sqlalchemy import Connection, bindparam, select

from geobaseline.corpus.sphere import compute_distance_km
from geobaseline.hits.schema import answers, items

ANSWER_COORDINATES_QUERY = (
    select(answers.c.lat, answers.c.lon, items.c.lat, items.c.lon)
    .join_from(answers, items)
    .where(answers.c.assignment_id == bindparam("assignment"), ~answers.c.practice)
)


def get_answer_errors_km(connection: Connection, assignment_id: int) -> list[float]:
    """Return the error in km of each answer in `assignment_id`, excluding practice steps."""
    rows = connection.execute(ANSWER_COORDINATES_QUERY, {"assignment": assignment_id})
    return [float(compute_distance_km(*coordinates)) for coordinates in rows]
