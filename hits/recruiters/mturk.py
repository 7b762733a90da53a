"""The recruiter for Mechanical Turk, the 2013 paper's platform, or any service with its API.

MTurk's HITs only provide capacity, and are interchangeable: the study's database selects a
worker's items at the time of the claim.
"""

import html
import re
from collections.abc import Mapping, Set
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from geobaseline.hits.accounting.currency import compute_fee, convert_to_cents, format_decimal
from geobaseline.hits.errors import UnknownWorkerError
from geobaseline.hits.recruiters import posting_text
from geobaseline.hits.recruiters.mturk_api import MTurkApi
from geobaseline.hits.recruiters.protocol import (
    Completion,
    PlatformMetadata,
    Posting,
    PreparedBonus,
    RateLimitError,
    RecruiterCapabilities,
    RecruiterTerms,
    RequestRejectedError,
    Submission,
    SubmissionStatus,
)

if TYPE_CHECKING:
    from geobaseline.hits.settings.sections import PaySettings

FEE_RATE_PPM = 200_000
MAX_ASSIGNMENTS_PER_HIT = 9  # The fee doubles at 10.
MAX_TITLE_LENGTH = 128
HIT_LIFETIME = timedelta(days=30)
PREVIEW_ASSIGNMENT_ID = "ASSIGNMENT_ID_NOT_AVAILABLE"
QUESTION_TEMPLATE = (
    '<ExternalQuestion xmlns="http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/'
    '2006-07-14/ExternalQuestion.xsd"><ExternalURL>{}</ExternalURL>'
    "<FrameHeight>0</FrameHeight></ExternalQuestion>"
)


class MTurkRecruiter:
    """The `Platform` for Mechanical Turk.

    Its metadata has the keys `group` (the qualification type's id) and `places` (the total
    capacity of the HITs created so far).
    """

    capabilities: ClassVar[RecruiterCapabilities] = RecruiterCapabilities(
        name="mturk",
        label="Mechanical Turk",
        display_name="MTurk",
        report_phrase="on Amazon Mechanical Turk",
        is_platform=True,
        is_framed=True,
        launch_warning=(
            "Amazon closed Mechanical Turk on 2026-09-30. This works only with a service that has "
            "its API, named in pay.mturk_endpoint."
        ),
    )
    bonus_timeout_seconds = 0.0  # Resending is safe: MTurk rejects a repeated request token.
    return_advice = "Please return this HIT. That does not count against you."

    def __init__(self, pay: PaySettings) -> None:
        self.service_url = self.worker_site_url = pay.mturk_site
        self._api = MTurkApi(pay.mturk_endpoint)

    def fetch_terms(self, expected_minutes: int) -> RecruiterTerms:
        """Return the account's terms. The minimum reward is 1 cent for any `expected_minutes`."""
        balance = self._api.call_with_retries("get_account_balance")["AvailableBalance"]
        return RecruiterTerms(
            "USD", FEE_RATE_PPM, min_reward_cents=1, funds_cents=convert_to_cents(balance)
        )

    def prepare_posting(self, posting: Posting) -> PlatformMetadata:
        """Find or create the qualification type of `posting`, if it needs one."""
        group_id = self._get_or_create_group(posting.group_name) if posting.has_group else None
        return {"group": group_id, "places": 0}

    def publish_posting(self, posting: Posting) -> PlatformMetadata:
        """Renew or expire the HITs of `posting`, and create HITs up to its capacity."""
        if posting.is_synced:
            return posting.metadata
        is_open, now = posting.state == "open", datetime.now(UTC)
        hits = self._list_hits(posting)
        for hit in hits.values():
            if is_open or hit["Expiration"] > now:
                # A time in the past expires the HIT immediately.
                expires_at = now + (HIT_LIFETIME if is_open else -HIT_LIFETIME)
                self._api.call_with_retries(
                    "update_expiration_for_hit", HITId=hit["HITId"], ExpireAt=expires_at
                )
        capacity = posting.metadata["places"]
        while is_open and capacity < posting.capacity:
            hit = hits.get(f"{posting.key}-{capacity}") or self._create_hit(posting, capacity)
            capacity += hit["MaxAssignments"]
        return posting.metadata | {"places": capacity}

    def set_qualified_workers(self, posting: Posting, platform_worker_ids: Set[str]) -> None:
        """Grant the qualification of `posting` to `platform_worker_ids`, and revoke all others."""
        group_id = posting.metadata["group"]
        qualifications = self._api.paginate(
            "list_workers_with_qualification_type",
            "Qualifications",
            Status="Granted",
            QualificationTypeId=group_id,
        )
        member_ids = {qualification["WorkerId"] for qualification in qualifications}
        for worker_id in sorted(platform_worker_ids - member_ids):
            self._api.call_with_retries(
                "associate_qualification_with_worker",
                QualificationTypeId=group_id,
                WorkerId=worker_id,
                IntegerValue=1,
                SendNotification=False,
            )
        for worker_id in sorted(member_ids - platform_worker_ids):
            self._api.call_with_retries(
                "disassociate_qualification_from_worker",
                WorkerId=worker_id,
                QualificationTypeId=group_id,
            )

    def build_completion(self, posting: Posting, submission_id: str, passed: bool) -> Completion:
        """Return the form that submits the assignment `submission_id` of `posting`."""
        code = posting.compute_code("finished")
        # MTurk rejects a form whose only field is `assignmentId`.
        fields = {"assignmentId": submission_id, "code": code}
        url = f"{self.worker_site_url}/mturk/externalSubmit"
        return Completion(code=code, url=url, fields=fields, more=False)

    def verify_arrival(self, posting: Posting, query: Mapping[str, str]) -> Submission | None:
        """Return the submission that `query` names, or None for a preview.

        MTurk does not list assignments in progress, so this verifies only that the HIT belongs to
        `posting` and that some worker has accepted it.
        """
        ids = [query.get(name, "") for name in ("assignmentId", "workerId", "hitId")]
        assignment_id, worker_id, hit_id = ids
        if assignment_id == PREVIEW_ASSIGNMENT_ID:
            return None
        is_from_site = query.get("turkSubmitTo", "").rstrip("/") == self.worker_site_url
        if not is_from_site or not all(re.fullmatch("[A-Z0-9]{1,64}", value) for value in ids):
            raise UnknownWorkerError
        try:
            hit = self._api.call_once("get_hit", HITId=hit_id)["HIT"]
        except RequestRejectedError as error:
            # A missing HIT is recognized by its id in the error message.
            if isinstance(error, RateLimitError) or hit_id not in str(error):
                raise
            raise UnknownWorkerError from None
        if not _is_hit_of_posting(posting, hit):
            raise UnknownWorkerError
        is_accepted = hit["NumberOfAssignmentsPending"]
        status = SubmissionStatus.ACTIVE if is_accepted else SubmissionStatus.RETURNED
        return Submission(assignment_id, worker_id, status)

    def list_submissions(self, posting: Posting) -> list[Submission]:
        """Return the submitted, approved and rejected assignments of `posting`."""
        assignments = self._list_across_hits(posting, "list_assignments_for_hit", "Assignments")
        return [
            Submission(
                assignment["AssignmentId"],
                assignment["WorkerId"],
                SubmissionStatus(assignment["AssignmentStatus"].lower()),
            )
            for assignment in assignments
        ]

    def approve_submission(self, submission: Submission) -> None:
        """Approve the assignment `submission`."""
        self._api.call_with_retries("approve_assignment", AssignmentId=submission.id)

    def request_return(self, submission: Submission) -> bool:
        """Return False, because MTurk cannot ask a worker to return `submission`."""
        return False

    def prepare_bonus(
        self,
        posting: Posting,
        submission: Submission,
        cents: int,
        idempotency_key: str,
        reason: str,
    ) -> PreparedBonus:
        """Build the request for a bonus of `cents` on `submission`, without sending it."""
        send = partial(
            self._api.call_with_retries,
            "send_bonus",
            WorkerId=submission.platform_worker_id,
            AssignmentId=submission.id,
            BonusAmount=format_decimal(cents),
            Reason=reason,
            UniqueRequestToken=idempotency_key,
        )
        return PreparedBonus(compute_fee(cents, FEE_RATE_PPM), send)

    def list_bonuses(self, submission: Submission) -> list[int]:
        """Return the amount in cents of each bonus paid on `submission`."""
        bonuses = self._api.paginate(
            "list_bonus_payments", "BonusPayments", AssignmentId=submission.id
        )
        return [convert_to_cents(bonus["BonusAmount"]) for bonus in bonuses]

    def fetch_bonus_total(self, posting: Posting) -> int:
        """Return the total in cents of the bonuses paid on the HITs of `posting`."""
        bonuses = self._list_across_hits(posting, "list_bonus_payments", "BonusPayments")
        return sum(convert_to_cents(bonus["BonusAmount"]) for bonus in bonuses)

    def _list_hits(self, posting: Posting) -> dict[str, Any]:
        """Return the HITs of `posting` by annotation."""
        hits = self._api.paginate("list_hits", "HITs")
        return {hit["RequesterAnnotation"]: hit for hit in hits if _is_hit_of_posting(posting, hit)}

    def _list_across_hits(self, posting: Posting, operation: str, result_key: str) -> list[Any]:
        """Return the `result_key` records of `operation` for every HIT of `posting`."""
        return [
            record
            for hit in self._list_hits(posting).values()
            for record in self._api.paginate(operation, result_key, HITId=hit["HITId"])
        ]

    def _get_or_create_group(self, name: str) -> str:
        """Return the id of the qualification type `name`, creating it if necessary."""
        matches = self._api.paginate(
            "list_qualification_types",
            "QualificationTypes",
            Query=name,
            MustBeRequestable=False,
            MustBeOwnedByCaller=True,
        )
        group = next((match for match in matches if match["Name"] == name), None)
        if group is None:
            group = self._api.call_with_retries(
                "create_qualification_type",
                Name=name,
                QualificationTypeStatus="Active",
                Description="Passed a test of finding where videos were recorded.",
            )["QualificationType"]
        return group["QualificationTypeId"]

    def _create_hit(self, posting: Posting, capacity_offset: int) -> Any:
        """Create the HIT that continues the capacity of `posting` from `capacity_offset`.

        A worker can accept an MTurk HIT only once, so the main round has one per HIT of the study.
        """
        is_main, group_id = posting.kind == "main", posting.metadata["group"]
        max_assignments = min(MAX_ASSIGNMENTS_PER_HIT, posting.capacity - capacity_offset)
        if is_main:
            max_assignments = min(max_assignments, posting.rules.hits.workers)
        requirement = {
            "QualificationTypeId": group_id,
            "Comparator": "Exists" if is_main else "DoesNotExist",
        }
        annotation = f"{posting.key}-{capacity_offset}"
        try:
            return self._api.call_with_retries(
                "create_hit",
                Title=posting_text.format_title(posting)[:MAX_TITLE_LENGTH],
                Description=posting_text.format_description(posting),
                Keywords="video, map, geography, location, research",
                Question=QUESTION_TEMPLATE.format(html.escape(posting.arrival_url, quote=False)),
                Reward=format_decimal(posting.reward_cents),
                MaxAssignments=max_assignments,
                AssignmentDurationInSeconds=60 * posting.lease_minutes,
                LifetimeInSeconds=int(HIT_LIFETIME.total_seconds()),
                QualificationRequirements=[requirement] if group_id else [],
                RequesterAnnotation=annotation,
                UniqueRequestToken=annotation,
            )["HIT"]
        except RequestRejectedError as error:
            # An earlier attempt succeeded but its response was lost, and the HIT is not yet listed.
            if duplicate := re.search(r'HIT with ID "(\w+)" already exists', str(error)):
                return self._api.call_with_retries("get_hit", HITId=duplicate[1])["HIT"]
            raise


def _is_hit_of_posting(posting: Posting, hit: Mapping[str, Any]) -> bool:
    return hit.get("RequesterAnnotation", "").startswith(f"{posting.key}-")
