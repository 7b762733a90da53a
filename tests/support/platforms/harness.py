"""Harnesses that simulate a recruiter's workers, who accept tasks, submit them and are paid."""

import csv
from collections import Counter
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

import pytest

from geobaseline import launching
from geobaseline.hits.accounting.currency import convert_to_cents
from geobaseline.links import make_links
from geobaseline.payments import account, execution, quotes
from geobaseline.payments.payout_sheets import list_payout_sheets
from geobaseline.simulation.client import WorkerClient, get_ground_truth
from geobaseline.task.completion import get_completion
from geobaseline.webapp.factory import create_app
from tests.support.platforms.prolific import PROJECT


@dataclass
class WorkerSession:
    """A worker's submission id, arrival URL and task page."""

    id: str
    url: str
    page: WorkerClient


class PlatformHarness:
    """A study, and the `fake_server` of its recruiter, which is None for links.

    Worker names such as "ANN" are valid ids on every platform. A subclass implements the actions
    that differ between recruiters, such as `start_submission` and `submit_work`.
    """

    def __init__(self, fake_server=None):
        self.fake_server = fake_server

    def attach_study(self, study):
        """Make `study` the study under test, and create its web application."""
        self.study, self.app = study, create_app(study)

    def launch(self, kind="main", **options):
        """Launch a `kind` round with `options`, and agree to its quote."""
        quote = quotes.quote(self.study, kind, self.recruiter, places=options.get("places"))
        options |= {"recruiter": self.recruiter, "agreed_cents": quote.cents_now}
        return launching.launch(self.study, kind, **options)

    def extend(self, kind="main", places=None):
        """Extend the `kind` round by `places`, and agree to its quote."""
        quote = quotes.quote_extension(self.study, kind, places)
        return launching.extend(self.study, kind, places, agreed_cents=quote.cents_now)

    def accept_task(self, name, kind="main"):
        """Return a session of the worker `name` in the `kind` round, or None if unavailable."""
        if (submission := self.start_submission(name, kind)) is None:
            return None
        submission_id, url = submission
        return WorkerSession(submission_id, url, self.open_task_url(url))

    def open_task_url(self, url):
        """Follow the arrival or link `url`, and return a client for the worker's page."""
        http = self.app.test_client()
        response = http.get(url)
        if "Refresh" in response.headers:  # Retry, as a browser does.
            response = http.get(url)
        page_url = url if response.status_code == 200 else response.location
        assert page_url, response.text
        return WorkerClient(http, page_url.split("/")[-2])

    def finish_work(self, session, *, accurate=True):
        """Answer every step of `session`, with the ground truth if `accurate`."""
        assert session.page.start_assignment(), session.page.state
        session.page.finish_assignment(
            lambda state: get_ground_truth(self.study, state) if accurate else (-89, 0)
        )
        return session

    def complete_task(self, name, kind="main", *, accurate=True):
        """Accept, finish and submit a task of the `kind` round as the worker `name`."""
        session = self.finish_work(self.accept_task(name, kind), accurate=accurate)
        self.submit_work(session)
        return session

    def get_completion(self, session):
        """Return the completion of `session`, or None if it has no finished work."""
        return get_completion(self.study, session.page.token)

    def get_worker_id(self, name):
        return account.find_worker_id(self.study, name)

    def pay(self, **options):
        return execution.pay(self.study, **options)

    def read_sheet_rows(self):
        """Return the rows of all payout sheets."""
        sheets = list_payout_sheets(self.study)
        return [row for sheet in sheets for row in csv.DictReader(sheet.read_text().splitlines())]

    @property
    def sheet_totals(self):
        """The cents on payout sheets for each worker."""
        totals = Counter()
        for row in self.read_sheet_rows():
            totals[row["name"]] += convert_to_cents(row["amount"])
        return totals

    @property
    def account_status(self):
        return account.get_account_status(self.study)

    @property
    def paid(self):
        """The cents received by each worker, according to the recruiter."""
        return self.fake_server.paid

    @property
    def spent(self):
        """The total cost in cents with fees, according to the recruiter."""
        return self.fake_server.spent


class LinkHarness(PlatformHarness):
    """The harness for links. Its record of payments is the payout sheets."""

    recruiter, fee_rate = "link", 0

    def get_pay_settings(self):
        return {}

    def start_submission(self, name, kind):
        return "", make_links(self.study, names=[name])[0].url

    def submit_work(self, session):
        assert self.get_completion(session)["url"] is None

    @property
    def paid(self):
        return self.sheet_totals

    @property
    def spent(self):
        return self.paid.total()


class ProlificHarness(PlatformHarness):
    """The harness for `FakeProlific`."""

    recruiter, fee_rate = "prolific", 1 / 3
    approve_operation = "transition_submission"
    bonus_operation = "pay_bonus_batch"
    create_operation = "create_study"
    list_operation = "list_submissions"

    def get_pay_settings(self):
        url = self.fake_server.url
        return {"prolific_api": f"{url}/api/v1/", "prolific_site": url, "prolific_project": PROJECT}

    def list_postings(self, kind="main"):
        studies = self.fake_server.state.studies.values()
        return [study for study in studies if kind in study["internal_name"]]

    def count_capacity(self, kind="main"):
        published = [
            study for study in self.list_postings(kind) if study["status"] != "UNPUBLISHED"
        ]
        return sum(study["total_available_places"] for study in published)

    def start_submission(self, name, kind):
        return self.fake_server.start_submission(self.list_postings(kind)[-1]["id"], name)

    def submit_work(self, session):
        (code,) = parse_qs(urlsplit(self.get_completion(session)["url"]).query)["cc"]
        self.fake_server.submit_code(session.id, code)

    def submit_without_code(self, submission_id):
        self.fake_server.submit_code(submission_id, "NOCODE")

    def return_submission(self, session):
        self.set_status(session, "RETURNED")

    def set_status(self, session, status):
        self.fake_server.state.submissions[session.id]["status"] = status

    def approve_externally(self, submission_id):
        self.fake_server.transition_submission(submission_id, action="APPROVE")

    def send_external_bonus(self, session, amount):
        study_id = self.fake_server.state.submissions[session.id]["study_id"]
        batch = self.fake_server.create_bonus_batch(study_id, f"{session.id},{amount}")
        self.fake_server.pay_bonus_batch(batch["id"])

    def get_group_members(self):
        (group,) = self.fake_server.state.groups.values()
        return group["members"]


class MTurkHarness(PlatformHarness):
    """The harness for `FakeMTurk`."""

    recruiter, fee_rate = "mturk", 1 / 5
    approve_operation = "approve_assignment"
    bonus_operation = "send_bonus"
    create_operation = "create_hit"
    list_operation = "list_hits"

    def get_pay_settings(self):
        return {"mturk_endpoint": self.fake_server.url, "mturk_site": self.fake_server.url}

    def format_title(self, kind):
        return self.study.settings.study.title + " (qualification)" * (kind != "main")

    def list_postings(self, kind="main"):
        return [
            hit
            for hit in self.fake_server.state.hits.values()
            if hit["Title"] == self.format_title(kind)
        ]

    def count_capacity(self, kind="main"):
        return sum(hit["MaxAssignments"] for hit in self.list_postings(kind))

    def start_submission(self, name, kind):
        return self.fake_server.accept_hit(name, self.format_title(kind))

    def submit_work(self, session):
        self.fake_server.submit_assignment(self.get_completion(session)["fields"])

    def submit_without_code(self, submission_id):
        self.fake_server.submit_assignment({"assignmentId": submission_id, "code": ""})

    def return_submission(self, session):
        self.fake_server.return_assignment(session.id)

    def approve_externally(self, submission_id):
        self.fake_server.approve_assignment({"AssignmentId": submission_id})

    def send_external_bonus(self, session, amount):
        assignment = self.fake_server.state.assignments[session.id]
        self.fake_server.send_bonus(assignment | {"BonusAmount": amount})

    def get_group_members(self):
        (qualification_type,) = self.fake_server.state.types.values()
        return qualification_type["members"]


def parametrize_recruiters(*recruiters):
    """Restrict a test that uses `make_harness` to `recruiters`."""
    return pytest.mark.parametrize("recruiter", recruiters)


parametrize_platforms = parametrize_recruiters("prolific", "mturk")
