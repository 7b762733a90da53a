"""A client for the worker's HTTP routes, used by simulated workers, tests and benchmarks."""

from collections.abc import Callable
from typing import Any

from flask.testing import FlaskClient
from sqlalchemy import bindparam, select
from werkzeug.test import TestResponse

from geobaseline.hits.schema import assignments, items
from geobaseline.study import Study

type StatePayload = dict[str, Any]  # The JSON body of a worker route's response.
type Coordinates = tuple[float, float]

STEPS_QUERY = select(assignments.c.steps).filter_by(id=bindparam("id"))
COORDINATES_QUERY = select(items.c.lat, items.c.lon).filter_by(key=bindparam("key"))


class WorkerClient:
    """One worker's session, identified by `token`. `state` is the server's latest response."""

    def __init__(self, http: FlaskClient, token: str) -> None:
        self.http, self.token = http, token
        self.state = self.refresh_state()

    def refresh_state(self) -> StatePayload:
        """Fetch and return the worker's current state."""
        return self._store_state(self.http.get(f"/w/{self.token}/state"))

    def post(self, route: str, **body: object) -> StatePayload:
        """Send `body` as JSON to the worker's `route`, and return the new state."""
        return self._store_state(self.http.post(f"/w/{self.token}/{route}", json=body))

    def start_assignment(self) -> bool:
        """Advance through the stages before the next step. Return False if there is no work."""
        while (stage := self.state["stage"]) not in ("step", "no_work"):
            if stage == "comment":
                self.submit_comment()
            else:
                self.post("claim" if stage == "ready" else stage)
        return stage == "step"

    def submit_answer(self, lat: float, lon: float, **details: object) -> StatePayload:
        """Answer the current step with `lat`, `lon` and any `details`, and return the new state."""
        return self.post("answer", **self._get_step_reference(), lat=lat, lon=lon, **details)

    def report_incident(self, kind: str) -> StatePayload:
        """Report an incident of `kind` for the current step, and return the new state."""
        return self.post("incident", **self._get_step_reference(), kind=kind)

    def submit_comment(self, text: str = "") -> StatePayload:
        """Submit `text` as the assignment's final comment, and return the new state."""
        return self.post("comment", assignment=self.state["assignment"], comment=text)

    def finish_assignment(
        self, choose_coordinates: Callable[[StatePayload], Coordinates]
    ) -> StatePayload:
        """Answer each remaining step with `choose_coordinates(state)`, then skip the comment."""
        while self.state["stage"] == "step":
            self.submit_answer(*choose_coordinates(self.state))
        return self.submit_comment()

    def _get_step_reference(self) -> dict[str, int]:
        """Return the request fields that identify the current step."""
        return {"assignment": self.state["assignment"], "step": self.state["step"]["number"]}

    def _store_state(self, response: TestResponse) -> StatePayload:
        """Store and return the state in `response`. Raises `RuntimeError` unless it is a 200."""
        if response.status_code != 200:
            raise RuntimeError(f"{response.request.path}: {response.status} {response.text}")
        self.state = response.get_json()
        return self.state


def get_ground_truth(study: Study, state: StatePayload) -> Coordinates:
    """Return the ground truth of the current step in `state`, from the database of `study`.

    No worker route exposes it.
    """
    with study.database.begin_read() as connection:
        steps = connection.scalar(STEPS_QUERY, {"id": state["assignment"]})
        item_key = steps[state["step"]["number"]][0]
        lat, lon = connection.execute(COORDINATES_QUERY, {"key": item_key}).one()
    return lat, lon
