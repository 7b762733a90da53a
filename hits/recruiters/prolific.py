"""The recruiter for Prolific: one study per round, and a group of qualified participants."""

import math
import re
from collections.abc import Mapping, Set
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from geobaseline.hits.accounting.currency import PARTS_PER_MILLION, format_decimal
from geobaseline.hits.errors import UnknownWorkerError
from geobaseline.hits.recruiters import posting_text
from geobaseline.hits.recruiters.prolific_api import NotFoundError, ProlificApi
from geobaseline.hits.recruiters.protocol import (
    Completion,
    PlatformError,
    PlatformMetadata,
    Posting,
    PreparedBonus,
    RecruiterCapabilities,
    RecruiterTerms,
    RequestRejectedError,
    Submission,
    SubmissionStatus,
)

if TYPE_CHECKING:
    from geobaseline.hits.settings.sections import PaySettings

MIN_HOURLY_CENTS = {"GBP": 600, "USD": 800}
ARRIVAL_QUERY_STRING = (
    "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
)
ARRIVAL_TIMEOUT_SECONDS = 5
STATUSES = {  # Any other status is treated as active.
    "AWAITING REVIEW": SubmissionStatus.SUBMITTED,
    "APPROVED": SubmissionStatus.APPROVED,
    "TIMED-OUT": SubmissionStatus.TIMED_OUT,
    "RETURNED": SubmissionStatus.RETURNED,
    "SCREENED OUT": SubmissionStatus.RETURNED,
    "REJECTED": SubmissionStatus.REJECTED,
}


class ProlificRecruiter:
    """The `Platform` for Prolific. Its metadata has the ids `group` and `study`."""

    capabilities: ClassVar[RecruiterCapabilities] = RecruiterCapabilities(
        name="prolific",
        label="Prolific",
        display_name="Prolific",
        report_phrase="on Prolific",
        is_platform=True,
    )
    # A bonus is normally listed within minutes. The margin is large because a duplicate is paid.
    bonus_timeout_seconds = 24 * 3600.0
    return_advice = "Please return your submission on Prolific. That does not count against you."

    def __init__(self, pay: PaySettings) -> None:
        self.service_url = pay.prolific_api
        self.worker_site_url = pay.prolific_site
        self._project_id = pay.prolific_project
        self._api = ProlificApi(pay.prolific_api)

    def fetch_terms(self, expected_minutes: int) -> RecruiterTerms:
        """Return the workspace's terms, with the minimum reward for `expected_minutes`."""
        balance = self._api.fetch_json(f"workspaces/{self._fetch_workspace_id()}/balance/")
        currency = balance["currency_code"]
        # The fee and VAT on rewards of one million cents equal the rate in parts per million.
        cost = self._api.send_json(
            "POST",
            "study-cost-calculator/",
            reward=PARTS_PER_MILLION // 100,
            total_available_places=100,
        )
        return RecruiterTerms(
            currency,
            fee_rate_ppm=int(cost["total_cost"]) - PARTS_PER_MILLION,
            min_reward_cents=math.ceil(MIN_HOURLY_CENTS.get(currency, 0) * expected_minutes / 60),
            funds_cents=balance["available_balance"],
        )

    def prepare_posting(self, posting: Posting) -> PlatformMetadata:
        """Find or create the participant group and the draft study of `posting`."""
        group_id = self._get_or_create_group(posting.group_name) if posting.has_group else None
        related_studies = [
            study
            for study in self._api.paginate(f"projects/{self._project_id}/studies/")
            if (study.get("internal_name") or "").startswith(_format_study_name_prefix(posting))
        ]
        published_ids = [
            study["id"] for study in related_studies if study["status"] != "UNPUBLISHED"
        ]
        draft = _build_study_draft(posting, group_id, published_ids)
        # Creation is not idempotent, so reuse a study whose creation response was lost.
        for study in related_studies:
            if study["internal_name"] == draft["internal_name"]:
                return {"group": group_id, "study": study["id"]}
        return {"group": group_id, "study": self._api.send_json("POST", "studies/", **draft)["id"]}

    def publish_posting(self, posting: Posting) -> PlatformMetadata:
        """Apply the capacity, repeat limit and state of `posting` to its study."""
        path = f"studies/{posting.metadata['study']}/"
        study = self._api.fetch_json(path)
        if posting.state == "open" and not posting.is_synced:
            changes: dict[str, object] = {"submissions_config": _build_submissions_config(posting)}
            if posting.capacity > study["total_available_places"]:
                changes["total_available_places"] = posting.capacity
            study = self._api.send_json("PATCH", path, **changes)
        if action := self._select_transition(posting, study):
            self._api.send_json("POST", f"{path}transition/", action=action)
        return posting.metadata

    def set_qualified_workers(self, posting: Posting, platform_worker_ids: Set[str]) -> None:
        """Make `platform_worker_ids` the members of the participant group of `posting`."""
        path = f"participant-groups/{posting.metadata['group']}/participants/"
        member_ids = {member["participant_id"] for member in self._api.paginate_by_offset(path)}
        if added_ids := platform_worker_ids - member_ids:
            self._api.send_json("POST", path, participant_ids=sorted(added_ids))
        if removed_ids := member_ids - platform_worker_ids:
            self._api.send_json("DELETE", path, participant_ids=sorted(removed_ids))

    def build_completion(self, posting: Posting, submission_id: str, passed: bool) -> Completion:
        """Return the completion URL of `posting`. If `passed`, its code also joins the group."""
        code = posting.compute_code("passed" if passed else "finished")
        url = f"{self.worker_site_url}/submissions/complete?cc={code}"
        return Completion(code=code, url=url, fields=None, more=False)

    def verify_arrival(self, posting: Posting, query: Mapping[str, str]) -> Submission | None:
        """Return the submission in `query`, if it matches the participant and `posting`."""
        participant_id, submission_id = query.get("PROLIFIC_PID", ""), query.get("SESSION_ID", "")
        study_id = posting.metadata.get("study")
        if (
            not study_id
            or query.get("STUDY_ID") != study_id
            or not re.fullmatch("[0-9A-Za-z]{1,64}", submission_id)
        ):
            raise UnknownWorkerError
        try:  # No retries and a short timeout, because this blocks a server thread.
            record = self._api.request_once(
                "GET", f"submissions/{submission_id}/", timeout=ARRIVAL_TIMEOUT_SECONDS
            )
        except NotFoundError:
            raise UnknownWorkerError from None
        if (record.get("participant"), record["study_id"]) != (participant_id, study_id):
            raise UnknownWorkerError
        status = STATUSES.get(record["status"], SubmissionStatus.ACTIVE)
        return Submission(submission_id, participant_id, status)

    def list_submissions(self, posting: Posting) -> list[Submission]:
        """Return all submissions to the study of `posting`, oldest first."""
        records = self._api.paginate(
            "submissions/", study=posting.metadata["study"], ordering="started_at"
        )
        return [
            Submission(
                record["id"],
                record["participant_id"],
                STATUSES.get(record["status"], SubmissionStatus.ACTIVE),
                return_requested=bool(record.get("return_requested")),
            )
            for record in records
        ]

    def approve_submission(self, submission: Submission) -> None:
        """Approve `submission`, which pays its reward."""
        self._api.send_json("POST", f"submissions/{submission.id}/transition/", action="APPROVE")

    def request_return(self, submission: Submission) -> bool:
        """Ask the participant to return `submission`, and return True."""
        path = f"submissions/{submission.id}/request-return/"
        self._api.send_json("POST", path, request_return_reasons=[posting_text.RETURN_REASON])
        return True

    def prepare_bonus(
        self,
        posting: Posting,
        submission: Submission,
        cents: int,
        idempotency_key: str,
        reason: str,
    ) -> PreparedBonus:
        """Create an unpaid batch with one bonus of `cents` on `submission` of `posting`.

        Prolific accepts neither `idempotency_key` nor `reason`.
        """
        batch = self._api.send_json(
            "POST",
            "submissions/bonus-payments/",
            study_id=posting.metadata["study"],
            csv_bonuses=f"{submission.id},{format_decimal(cents)}",  # This field is not in cents.
        )
        if round(batch.get("amount", cents)) != cents:
            raise RequestRejectedError(
                f"Prolific parsed a bonus of {cents} cents as {batch['amount']}."
            )
        send = partial(self._api.send_json, "POST", f"bulk-bonus-payments/{batch['id']}/pay/")
        return PreparedBonus(round(batch["total_amount"]) - cents, send)

    def list_bonuses(self, submission: Submission) -> list[int]:
        """Return the amount in cents of each bonus paid on `submission`."""
        record = self._api.fetch_json(f"submissions/{submission.id}/")
        return [round(cents) for cents in record.get("bonus_payments") or []]

    def fetch_bonus_total(self, posting: Posting) -> int:
        """Return the total in cents of the bonuses paid in the study of `posting`."""
        cost = self._api.fetch_json(f"studies/{posting.metadata['study']}/cost/")
        return round(cost["bonuses"]["rewards"]["amount"])

    def _fetch_workspace_id(self) -> str:
        if not self._project_id:
            raise RequestRejectedError(
                "study.toml: set pay.prolific_project to the id of a Prolific project."
            )
        try:
            return self._api.fetch_json(f"projects/{self._project_id}/")["workspace"]
        except NotFoundError:
            raise RequestRejectedError(
                f"study.toml: pay.prolific_project is {self._project_id!r}, but your Prolific "
                "account has no project with that id."
            ) from None

    def _get_or_create_group(self, name: str) -> str:
        """Return the id of the participant group `name`, creating it if necessary."""
        path, workspace_id = "participant-groups/", self._fetch_workspace_id()
        for group in self._api.paginate_by_offset(path, workspace_id=workspace_id, active="true"):
            if group["name"] == name:
                return group["id"]
        return self._api.send_json("POST", path, name=name, workspace_id=workspace_id)["id"]

    def _select_transition(self, posting: Posting, study: Mapping[str, Any]) -> str | None:
        """Return the action that moves `study` to the state of `posting`, if one is needed."""
        status = study["status"]
        if posting.state != "open":
            if status == "PUBLISHING":
                study_id = posting.metadata["study"]
                raise PlatformError(f"Prolific is still publishing the study {study_id}.")
            if posting.state == "paused":
                return "PAUSE" if status == "ACTIVE" else None
            return "STOP" if status in ("ACTIVE", "PAUSED") else None
        if status == "AWAITING REVIEW":  # In this status, returned capacity does not reopen.
            submissions = self.list_submissions(posting)
            used_capacity = sum(submission.uses_capacity for submission in submissions)
            return "START" if used_capacity < study["total_available_places"] else None
        if posting.is_synced:  # Preserve a pause that the researcher made on Prolific's website.
            return None
        return {"UNPUBLISHED": "PUBLISH", "PAUSED": "START"}.get(status)


def _format_study_name_prefix(posting: Posting) -> str:
    """Return the internal name prefix that `posting` shares with earlier rounds of its kind."""
    return f"geobaseline {posting.study_key} {posting.kind}"


def _build_study_draft(
    posting: Posting, group_id: str | None, earlier_study_ids: list[str]
) -> dict[str, Any]:
    """Return the request body that creates the study of `posting`.

    `group_id` is the group of qualified participants, and `earlier_study_ids` are the published
    studies of the same round kind.
    """
    pay = posting.rules.pay
    expected_minutes = pay.get_expected_minutes(posting.kind)
    # Prolific's lower bound on `maximum_allowed_time`.
    min_allowed_minutes = math.ceil(2 + 2 * expected_minutes + 2 * math.sqrt(expected_minutes))
    return _build_audience(posting, group_id, earlier_study_ids) | {
        "name": posting_text.format_title(posting),
        "internal_name": f"{_format_study_name_prefix(posting)} {posting.key}",
        "description": posting_text.format_description(posting),
        "external_study_url": f"{posting.arrival_url}?{ARRIVAL_QUERY_STRING}",
        "prolific_id_option": "url_parameters",
        "project": pay.prolific_project,
        "total_available_places": posting.capacity,
        "reward": posting.reward_cents,
        "estimated_completion_time": expected_minutes,
        "maximum_allowed_time": max(posting.lease_minutes, min_allowed_minutes),
        "completion_codes": _build_completion_codes(posting, group_id),
        "peripheral_requirements": ["audio"],
        "submissions_config": _build_submissions_config(posting),
    }


def _build_audience(
    posting: Posting, group_id: str | None, earlier_study_ids: list[str]
) -> dict[str, Any]:
    if group_id and posting.kind == "main":
        allowlist = {"filter_id": "participant_group_allowlist", "selected_values": [group_id]}
        return {"filters": [allowlist]}
    if filter_set_id := posting.rules.pay.prolific_filter_set:
        return {"filter_set_id": filter_set_id}
    if earlier_study_ids and posting.kind == "qualification":  # It allows no second attempt.
        blocklist = {
            "filter_id": "previous_studies_blocklist",
            "selected_values": earlier_study_ids,
        }
        return {"filters": [blocklist]}
    return {"filters": []}


def _build_completion_codes(posting: Posting, group_id: str | None) -> list[dict[str, Any]]:
    # A code is no proof of work, so no code approves a submission automatically.
    review = {"action": "MANUALLY_REVIEW"}
    codes = [
        {"code": posting.compute_code("finished"), "code_type": "COMPLETED", "actions": [review]}
    ]
    if group_id and posting.kind == "qualification":
        join_group = {"action": "ADD_TO_PARTICIPANT_GROUP", "participant_group": group_id}
        codes.append(
            {
                "code": posting.compute_code("passed"),
                "code_type": "FOLLOW_UP_STUDY",
                "actions": [review, join_group],
            }
        )
    return codes


def _build_submissions_config(posting: Posting) -> dict[str, int]:
    max_submissions = posting.rules.hits.max_per_worker if posting.kind == "main" else 1
    return {"max_submissions_per_participant": max_submissions}
