"""A fake server that implements Prolific's API as documented."""

import json
import math
from dataclasses import dataclass, field
from decimal import Decimal

from werkzeug import Response
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Map, Rule

from tests.support.platforms.fake_platform import FakePlatform, FakeRequestError, PlatformState

TOKEN, PROJECT, WORKSPACE = "secret-prolific-token", "project1", "workspace1"
FEE = 1 / 3
BONUS_DELAY_SECONDS = 300
SUBMITTED_STATUSES = ("AWAITING REVIEW", "APPROVED")
CAPACITY_USING_STATUSES = ("RESERVED", "ACTIVE", *SUBMITTED_STATUSES)
TRANSITIONS = {
    "PUBLISH": (["UNPUBLISHED"], "ACTIVE"),
    "PAUSE": (["ACTIVE"], "PAUSED"),
    "START": (["PAUSED", "AWAITING REVIEW"], "ACTIVE"),
    "STOP": (["ACTIVE", "PAUSED"], "COMPLETED"),
}
ROUTES = {  # By the name of the method that handles the route.
    "get_project": "GET projects/<id>/",
    "list_studies": "GET projects/<id>/studies/",
    "get_balance": "GET workspaces/<id>/balance/",
    "calculate_cost": "POST study-cost-calculator/",
    "create_study": "POST studies/",
    "get_study": "GET studies/<id>/",
    "update_study": "PATCH studies/<id>/",
    "transition_study": "POST studies/<id>/transition/",
    "get_cost": "GET studies/<id>/cost/",
    "list_groups": "GET participant-groups/",
    "create_group": "POST participant-groups/",
    "list_members": "GET participant-groups/<id>/participants/",
    "add_members": "POST participant-groups/<id>/participants/",
    "remove_members": "DELETE participant-groups/<id>/participants/",
    "list_submissions": "GET submissions/",
    "get_submission": "GET submissions/<id>/",
    "transition_submission": "POST submissions/<id>/transition/",
    "request_return": "POST submissions/<id>/request-return/",
    "create_bonus_batch": "POST submissions/bonus-payments/",
    "pay_bonus_batch": "POST bulk-bonus-payments/<id>/pay/",
}
STATUS_CODES = {
    "create_study": 201,
    "create_group": 201,
    "create_bonus_batch": 201,
    "pay_bonus_batch": 202,
}
URL_MAP = Map(
    Rule(f"/api/v1/{route.split()[1]}", endpoint=name, methods=route.split()[:1])
    for name, route in ROUTES.items()
)


@dataclass
class ProlificState(PlatformState):
    """The data of `FakeProlific`."""

    studies: dict = field(default_factory=dict)
    groups: dict = field(default_factory=dict)
    submissions: dict = field(default_factory=dict)
    batches: dict = field(default_factory=dict)
    bonuses: list = field(default_factory=list)  # (submission_id, cents, visible_at)


class FakeProlific(FakePlatform):
    """Handles `ROUTES`, and records each violation of the OpenAPI `specification`, if there is one.

    `start_submission` and `submit_code` simulate a participant.
    """

    def __init__(self, clock, specification=None):
        super().__init__(clock, ProlificState())
        self.specification, self.violations = specification, []
        self.currency, self.approves_timed_out = "USD", True

    def start_submission(self, study_id, participant_id):
        """Start a submission by `participant_id` in `study_id`.

        Returns its id and the task's URL, or None if the study is not available to the participant.
        """
        study = self.state.studies[study_id]
        if not self._is_available(study, participant_id):
            return None
        submission = {
            "participant": participant_id,
            "study_id": study_id,
            "status": "ACTIVE",
            "started_at": "2027-01-04T10:00:00Z",
        }
        submission_id = self._insert_record(self.state.submissions, submission)["id"]
        url = study["external_study_url"]
        ids = {"PROLIFIC_PID": participant_id, "STUDY_ID": study_id, "SESSION_ID": submission_id}
        for name, value in ids.items():
            url = url.replace(f"{{{{%{name}%}}}}", value)
        return submission_id, url

    def submit_code(self, submission_id, code):
        """Submit `submission_id` with the completion `code`, and run the code's actions."""
        submission = self.state.submissions[submission_id]
        if submission["status"] != "ACTIVE":
            return
        submission.update(status="AWAITING REVIEW", entered_code=code)
        study = self.state.studies[submission["study_id"]]
        actions_by_code = {entry["code"]: entry["actions"] for entry in study["completion_codes"]}
        for action in actions_by_code.get(code, []):
            if action["action"] == "ADD_TO_PARTICIPANT_GROUP":
                group = self.state.groups[action["participant_group"]]
                group["members"].add(submission["participant"])
            elif action["action"] == "AUTOMATICALLY_APPROVE":
                self.transition_submission(submission_id, action="APPROVE")
        submitted_count = sum(
            record["status"] in SUBMITTED_STATUSES
            for record in self._list_study_submissions(study["id"])
        )
        if study["status"] == "ACTIVE" and submitted_count >= study["total_available_places"]:
            study["status"] = "AWAITING REVIEW"

    def resolve_operation(self, request):
        if self.specification:
            request_parts = (
                request.method,
                request.path,
                request.args.to_dict(),
                request.get_json(silent=True),
            )
            self.violations += self.specification.validate_request(*request_parts)
        if request.headers.get("Authorization") != f"Token {TOKEN}":
            raise FakeRequestError("Invalid token", 401)
        try:
            name, request.ids = URL_MAP.bind_to_environ(request.environ).match()
        except HTTPException:
            raise FakeRequestError("Not found", 404) from None
        return name

    def execute_operation(self, operation, request):
        payload = request.args.to_dict() | (request.get_json(silent=True) or {})
        try:
            body = getattr(self, operation)(*request.ids.values(), **payload)
        except KeyError:
            raise FakeRequestError("Not found", 404) from None
        status = STATUS_CODES.get(operation, 200)
        if self.specification:
            self.violations += self.specification.validate_response(
                request.method, request.path, status, body
            )
        return Response(json.dumps(body), status, mimetype="application/json")

    def build_error_response(self, request_error):
        error = {
            "status": request_error.status,
            "error_code": 1,
            "title": "Error",
            "detail": str(request_error),
        }
        return Response(
            json.dumps({"error": error}), request_error.status, mimetype="application/json"
        )

    def get_project(self, project_id):
        if project_id != PROJECT:
            raise FakeRequestError("Not found", 404)
        return {"id": PROJECT, "title": "Test project", "type": "PRIVATE", "workspace": WORKSPACE}

    def get_balance(self, workspace_id):
        return {"currency_code": self.currency, "available_balance": self.state.funds}

    def calculate_cost(self, reward, total_available_places):
        return {"total_cost": round(reward * total_available_places * (1 + FEE), 2)}

    def list_studies(self, project_id, **query):
        return self._build_page(list(self.state.studies.values()), **query)

    def create_study(self, **study):
        minutes = study["estimated_completion_time"]
        if study["maximum_allowed_time"] < 2 + 2 * minutes + 2 * math.sqrt(minutes):
            raise FakeRequestError("maximum_allowed_time is too short")
        if study["reward"] * 60 < {"USD": 800, "GBP": 600}[self.currency] * minutes:
            raise FakeRequestError("The reward is under the minimum")
        return self._insert_record(self.state.studies, study | {"status": "UNPUBLISHED"})

    def get_study(self, study_id):
        return self.state.studies[study_id]

    def update_study(self, study_id, **changes):
        study = self.state.studies[study_id]
        capacity = changes.get("total_available_places", math.inf)
        immutable_fields = changes.keys() - {
            "internal_name",
            "submissions_config",
            "total_available_places",
        }
        if study["status"] != "UNPUBLISHED" and (
            immutable_fields or capacity <= study["total_available_places"]
        ):
            raise FakeRequestError(f"Cannot apply {changes} to a published study")
        if capacity < math.inf and study["status"] in ("COMPLETED", "AWAITING REVIEW"):
            study["status"] = "ACTIVE"
        study.update(changes)
        return study

    def transition_study(self, study_id, action):
        study, (sources, target) = self.state.studies[study_id], TRANSITIONS[action]
        if study["status"] not in sources:
            raise FakeRequestError(f"Cannot {action} a study that is {study['status']}")
        study["status"] = target
        return study

    def get_cost(self, study_id):
        cents = sum(
            sum(self._list_visible_bonuses(record["id"]))
            for record in self._list_study_submissions(study_id)
        )
        return {"bonuses": {"rewards": {"amount": cents, "currency": self.currency}}}

    def list_groups(self, workspace_id, active, **query):
        groups = [
            {"id": group["id"], "name": group["name"]} for group in self.state.groups.values()
        ]
        return self._build_offset_page(groups, **query)

    def create_group(self, name, workspace_id):
        group = self._insert_record(self.state.groups, {"name": name, "members": set()})
        return {"id": group["id"]}

    def list_members(self, group_id, **query):
        members = sorted(self.state.groups[group_id]["members"])
        return self._build_offset_page([{"participant_id": member} for member in members], **query)

    def add_members(self, group_id, participant_ids):
        self.state.groups[group_id]["members"].update(participant_ids)
        return self.list_members(group_id)

    def remove_members(self, group_id, participant_ids):
        self.state.groups[group_id]["members"].difference_update(participant_ids)
        return self.list_members(group_id)

    def list_submissions(self, study, ordering=None, **query):
        summaries = [
            {key: record.get(key) for key in ("id", "status", "started_at", "return_requested")}
            | {"participant_id": record["participant"], "study_code": record.get("entered_code")}
            | {"has_siblings": False}
            for record in self._list_study_submissions(study)
        ]
        return self._build_page(summaries, **query)

    def get_submission(self, submission_id):
        return self.state.submissions[submission_id] | {
            "bonus_payments": self._list_visible_bonuses(submission_id)
        }

    def transition_submission(self, submission_id, action):
        submission = self.state.submissions[submission_id]
        approvable = ["AWAITING REVIEW", *["TIMED-OUT"] * self.approves_timed_out]
        if action == "APPROVE" and submission["status"] in approvable:
            submission["status"] = "APPROVED"
            reward = self.state.studies[submission["study_id"]]["reward"]
            self.state.record_payment(submission["participant"], reward, round(reward * FEE))
        if submission["status"] != "APPROVED":
            raise FakeRequestError(f"Cannot {action} a submission that is {submission['status']}")
        return submission

    def request_return(self, submission_id, request_return_reasons):
        self.state.submissions[submission_id]["return_requested"] = "2027-01-04T12:00:00Z"
        return self.state.submissions[submission_id]

    def create_bonus_batch(self, study_id, csv_bonuses):
        lines = [line.split(",") for line in csv_bonuses.splitlines()]
        amounts = [(submission_id, int(Decimal(dollars) * 100)) for submission_id, dollars in lines]
        if any(
            self.state.submissions[submission_id]["study_id"] != study_id
            for submission_id, _ in amounts
        ):
            raise FakeRequestError(f"A submission is not in the study {study_id}")
        cents = sum(cents for _, cents in amounts)
        batch = {
            "id": self._insert_record(self.state.batches, {"amounts": amounts})["id"],
            "amount": cents,
        }
        return batch | {"fees": round(cents * FEE), "total_amount": cents + round(cents * FEE)}

    def pay_bonus_batch(self, batch_id):
        """Pay `batch_id` again on every call, and list it only after `BONUS_DELAY_SECONDS`."""
        amounts = self.state.batches[batch_id]["amounts"]
        if sum(cents for _, cents in amounts) * (1 + FEE) > self.state.funds:
            raise FakeRequestError("Insufficient funds")
        for submission_id, cents in amounts:
            self.state.record_payment(
                self.state.submissions[submission_id]["participant"], cents, round(cents * FEE)
            )
            self.state.bonuses.append((submission_id, cents, self.clock() + BONUS_DELAY_SECONDS))
        return "Accepted"

    def _is_available(self, study, participant_id):
        """Return whether `study` has free capacity, and admits `participant_id`."""
        current_participants = [
            record["participant"]
            for record in self._list_study_submissions(study["id"])
            if record["status"] in CAPACITY_USING_STATUSES
        ]
        max_submissions = study["submissions_config"]["max_submissions_per_participant"]
        filters = {
            entry["filter_id"]: entry["selected_values"] for entry in study.get("filters", [])
        }
        is_allowed = all(
            participant_id in self.state.groups[group_id]["members"]
            for group_id in filters.get("participant_group_allowlist", [])
        )
        is_blocked = any(
            record["participant"] == participant_id
            for study_id in filters.get("previous_studies_blocklist", [])
            for record in self._list_study_submissions(study_id)
        )
        return (
            study["status"] == "ACTIVE"
            and len(current_participants) < study["total_available_places"]
            and current_participants.count(participant_id) < max_submissions
            and is_allowed
            and not is_blocked
        )

    def _list_visible_bonuses(self, submission_id):
        return [
            cents
            for recipient_id, cents, visible_at in self.state.bonuses
            if recipient_id == submission_id and visible_at <= self.clock()
        ]

    def _list_study_submissions(self, study_id):
        return [
            record for record in self.state.submissions.values() if record["study_id"] == study_id
        ]

    def _insert_record(self, table, record):
        record_id = f"{self.state.allocate_id():024x}"
        table[record_id] = record | {"id": record_id}
        return table[record_id]

    def _build_page(self, rows, page=1, page_size=20):
        size = min(int(page_size), self.PAGE_SIZE)
        start = (int(page) - 1) * size
        if start and start >= len(rows):
            raise FakeRequestError("Invalid page", 404)
        next_url = f"{self.url}?page={int(page) + 1}" if start + size < len(rows) else None
        return {"results": rows[start : start + size], "_links": {"next": {"href": next_url}}}

    def _build_offset_page(self, rows, offset=0, limit=20):
        return {
            "results": rows[int(offset) :][: min(int(limit), self.PAGE_SIZE)],
            "meta": {"count": len(rows)},
        }
