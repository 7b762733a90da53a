"""A fake server for Mechanical Turk's requester API and worker site."""

import json
import math
import re
import time
from dataclasses import dataclass, field
from decimal import Decimal
from html import escape
from urllib.parse import urlencode
from xml.etree import ElementTree

from werkzeug import Response

from tests.support.platforms.fake_platform import FakePlatform, FakeRequestError, PlatformState

NAMESPACE = (
    "{http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/2006-07-14/"
    "ExternalQuestion.xsd}"
)
TOKEN_LIFETIME_SECONDS = 24 * 3600
SEARCH_DELAY_SECONDS = 60
SANDBOX = "allow-forms allow-scripts allow-same-origin"


def parse_cents(dollars):
    """Parse the API amount `dollars` into cents, and reject a malformed one."""
    if not re.fullmatch(r"[0-9]+(\.[0-9]{1,2})?", dollars):
        raise FakeRequestError(f"{dollars} is not an amount")
    return int(Decimal(dollars) * 100)


@dataclass
class MTurkState(PlatformState):
    """The data of `FakeMTurk`."""

    hits: dict = field(default_factory=dict)
    assignments: dict = field(default_factory=dict)  # "Accepted" means in progress.
    reusable_ids: dict = field(default_factory=dict)  # Returned assignments' ids, by HIT id.
    types: dict = field(default_factory=dict)
    bonuses: list = field(default_factory=list)
    tokens: dict = field(default_factory=dict)


class FakeMTurk(FakePlatform):
    """Handles each API operation with the method that has its boto3 name.

    `accept_hit`, `return_assignment` and `submit_assignment` simulate a worker.
    """

    def __init__(self, clock):
        super().__init__(clock, MTurkState())
        self.violations = []
        self.unlisted_hits = set()  # Ids of HITs that exist but that `list_hits` omits.

    def accept_hit(self, worker_id, title):
        """Accept a HIT with `title` as `worker_id`.

        Returns the assignment id and the frame's URL, or None if no such HIT is available.
        """
        for hit in self.state.hits.values():
            worker_ids = [record["WorkerId"] for record in self._list_assignments(hit["HITId"])]
            is_open = hit["Expiration"] > time.time() and len(worker_ids) < hit["MaxAssignments"]
            if (
                hit["Title"] == title
                and is_open
                and worker_id not in worker_ids
                and self._meets_requirements(worker_id, hit)
            ):
                reusable_ids = self.state.reusable_ids.get(hit["HITId"])
                assignment_id = reusable_ids.pop() if reusable_ids else self._generate_id()
                assignment = {
                    "WorkerId": worker_id,
                    "HITId": hit["HITId"],
                    "AssignmentStatus": "Accepted",
                }
                self.state.assignments[assignment_id] = assignment | {"AssignmentId": assignment_id}
                return assignment_id, self.build_frame_url(
                    hit, assignmentId=assignment_id, workerId=worker_id, turkSubmitTo=self.url
                )
        return None

    def return_assignment(self, assignment_id):
        """Return or expire `assignment_id`. The next worker receives the same id."""
        hit_id = self.state.assignments.pop(assignment_id)["HITId"]
        self.state.reusable_ids.setdefault(hit_id, []).append(assignment_id)

    def submit_assignment(self, form):
        """Submit the assignment named in `form`, which must have at least one other field."""
        assignment = self.state.assignments.get(form.get("assignmentId"), {})
        if assignment.get("AssignmentStatus") != "Accepted" or len(form) < 2:
            raise FakeRequestError("There was a problem submitting your results")
        assignment["AssignmentStatus"] = "Submitted"

    def build_frame_url(self, hit, **query):
        """Return the external URL of `hit`, with the parameters `query`."""
        url = ElementTree.fromstring(hit["Question"]).findtext(f"{NAMESPACE}ExternalURL")
        return f"{url}?{urlencode(query | {'hitId': hit['HITId']})}"

    def resolve_operation(self, request):
        if request.path != "/":
            return request.path
        service, _, name = request.headers["X-Amz-Target"].partition(".")
        is_signed = request.headers.get("Authorization", "").startswith("AWS4-HMAC-SHA256")
        if service != "MTurkRequesterServiceV20170117" or not is_signed:
            raise FakeRequestError("Unrecognised client", 403)
        return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()

    def execute_operation(self, operation, request):
        if request.path != "/":
            return self._serve_worker_site(request)
        payload = json.loads(request.get_data())
        try:
            body = getattr(self, operation)(payload)
        except KeyError as error:
            raise FakeRequestError(f"{error.args[0]} does not exist.") from None
        return Response(json.dumps(body or {}), mimetype="application/x-amz-json-1.1")

    def build_error_response(self, request_error):
        status = request_error.status
        kind = {429: "ThrottlingException", 500: "ServiceFault"}.get(status, "RequestError")
        body = json.dumps({"__type": kind, "Message": str(request_error)})
        return Response(
            body, 400 if status == 429 else status, mimetype="application/x-amz-json-1.1"
        )

    def get_account_balance(self, payload):
        return {"AvailableBalance": f"{self.state.funds / 100:.2f}"}

    def create_qualification_type(self, payload):
        if any(record["Name"] == payload["Name"] for record in self.state.types.values()):
            raise FakeRequestError("You have already created a QualificationType with this name.")
        type_id = self._generate_id()
        self.state.types[type_id] = payload | {"members": set(), "created_at": self.clock()}
        return {"QualificationType": {"QualificationTypeId": type_id}}

    def list_qualification_types(self, payload):
        matches = [
            {"QualificationTypeId": type_id, "Name": record["Name"]}
            for type_id, record in self.state.types.items()
            if payload["Query"] in record["Name"]
            and self.clock() >= record["created_at"] + SEARCH_DELAY_SECONDS
        ]
        return self._build_page("QualificationTypes", matches, payload)

    def list_workers_with_qualification_type(self, payload):
        members = [{"WorkerId": worker_id} for worker_id in sorted(self._get_members(payload))]
        return self._build_page("Qualifications", members, payload)

    def associate_qualification_with_worker(self, payload):
        self._get_members(payload).add(payload["WorkerId"])

    def disassociate_qualification_from_worker(self, payload):
        self._get_members(payload).remove(payload["WorkerId"])

    def create_hit(self, payload):
        if existing_id := self._find_token_result(payload):
            raise FakeRequestError(f'The HIT with ID "{existing_id}" already exists.')
        if len(payload["Title"]) > 128 or len(payload["Description"]) > 2000:
            raise FakeRequestError("The title or the description is too long")
        parse_cents(payload["Reward"])
        hit = payload | {
            "HITId": self._generate_id(),
            "Expiration": time.time() + payload["LifetimeInSeconds"],
        }
        self.state.hits[hit["HITId"]] = hit
        self._store_token(payload, hit["HITId"])
        return self.get_hit(hit)

    def get_hit(self, payload):
        hit = self.state.hits[payload["HITId"]]
        pending_count = sum(
            assignment["AssignmentStatus"] == "Accepted"
            for assignment in self._list_assignments(hit["HITId"])
        )
        return {"HIT": hit | {"NumberOfAssignmentsPending": pending_count}}

    def list_hits(self, payload):
        records = [
            hit for hit_id, hit in self.state.hits.items() if hit_id not in self.unlisted_hits
        ]
        return self._build_page("HITs", records, payload)

    def update_expiration_for_hit(self, payload):
        self.state.hits[payload["HITId"]]["Expiration"] = payload["ExpireAt"]

    def list_assignments_for_hit(self, payload):
        records = [
            assignment
            for assignment in self._list_assignments(payload["HITId"])
            if assignment["AssignmentStatus"] != "Accepted"
        ]
        return self._build_page("Assignments", records, payload)

    def approve_assignment(self, payload):
        assignment = self.state.assignments[payload["AssignmentId"]]
        if assignment["AssignmentStatus"] != "Submitted":
            raise FakeRequestError("This operation can be called with a status of: Submitted")
        assignment["AssignmentStatus"] = "Approved"
        hit = self.state.hits[assignment["HITId"]]
        self._pay_worker(
            assignment, parse_cents(hit["Reward"]), 2 if hit["MaxAssignments"] >= 10 else 1
        )

    def send_bonus(self, payload):
        assignment = self.state.assignments[payload["AssignmentId"]]
        if (
            assignment["WorkerId"] != payload["WorkerId"]
            or assignment["AssignmentStatus"] == "Accepted"
        ):
            raise FakeRequestError("The worker has not submitted the assignment")
        if request_id := self._find_token_result(payload):
            raise FakeRequestError(
                f"The idempotency token has already been used by request {request_id}."
            )
        if parse_cents(payload["BonusAmount"]) * 1.2 > self.state.funds:
            raise FakeRequestError("This Requester has insufficient funds")
        self._pay_worker(assignment, parse_cents(payload["BonusAmount"]))
        self.state.bonuses.append(payload | {"HITId": assignment["HITId"]})
        self._store_token(payload, self._generate_id())

    def list_bonus_payments(self, payload):
        (key,) = payload.keys() & {"HITId", "AssignmentId"}
        return self._build_page(
            "BonusPayments",
            [bonus for bonus in self.state.bonuses if bonus[key] == payload[key]],
            payload,
        )

    def _serve_worker_site(self, request):
        if request.path == "/mturk/externalSubmit" and request.method == "POST":
            self.submit_assignment(request.form)
            return Response("<p>Submitted</p>", mimetype="text/html")
        if request.path != "/task":
            return Response(status=204)
        frame = f'<iframe sandbox="{SANDBOX}" src="{escape(request.args["frame"])}"'
        return Response(f'{frame} width="1300" height="740"></iframe>', mimetype="text/html")

    def _pay_worker(self, assignment, cents, fee_multiplier=1):
        self.state.record_payment(
            assignment["WorkerId"], cents, max(1, math.floor(cents * fee_multiplier / 5 + 0.5))
        )

    def _meets_requirements(self, worker_id, hit):
        return all(
            (worker_id in self._get_members(requirement))
            == {"Exists": True, "DoesNotExist": False}[requirement["Comparator"]]
            for requirement in hit["QualificationRequirements"]
        )

    def _get_members(self, payload):
        return self.state.types[payload["QualificationTypeId"]]["members"]

    def _list_assignments(self, hit_id):
        return [record for record in self.state.assignments.values() if record["HITId"] == hit_id]

    def _find_token_result(self, payload):
        result_id, stored_at = self.state.tokens.get(payload.get("UniqueRequestToken"), (None, 0))
        return result_id if self.clock() < stored_at + TOKEN_LIFETIME_SECONDS else None

    def _store_token(self, payload, result_id):
        if token := payload.get("UniqueRequestToken"):
            self.violations += [f"The token {token} is too long"] * (len(token) > 64)
            self.state.tokens[token] = result_id, self.clock()

    def _generate_id(self):
        return f"3{self.state.allocate_id():029X}"

    def _build_page(self, key, rows, payload):
        """Return a page of `rows` under `key`. As on MTurk, every non-empty page has a token."""
        start = int(payload.get("NextToken", 0))
        page = rows[start : start + min(payload.get("MaxResults", 10), self.PAGE_SIZE)]
        return {key: page, "NumResults": len(page)} | (
            {"NextToken": str(start + len(page))} if page else {}
        )
