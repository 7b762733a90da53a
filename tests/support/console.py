"""An HTTP client for testing the console without a browser."""

import re
import time

from geobaseline import jobs
from geobaseline.webapp.console import build_sign_in_url
from geobaseline.webapp.factory import create_app

AJAX_HEADERS = {"X-Requested-With": "console"}


def extract_csrf_token(response):
    """Return the CSRF token in the HTML of `response`."""
    return re.search(r'name="csrf-token" content="(.*?)"', response.text)[1]


def wait_for_job(study, kind):
    """Wait until the latest job of `kind` in `study` has ended, and return it."""
    while (job := jobs.get_latest_job(study, kind)).is_active:
        time.sleep(0.05)
    return job


class ConsoleClient:
    """A researcher who is signed in to the console of `study`. Paths are relative to /console/."""

    def __init__(self, study):
        self.study, self.app = study, create_app(study)
        self.http = self.app.test_client()
        self.http.get(build_sign_in_url(study, ""))
        self.headers = AJAX_HEADERS | {"X-CSRF-Token": extract_csrf_token(self.get("settings/"))}

    def get(self, path):
        """Return the buffered response to a GET request for `path`."""
        response = self.http.get(f"/console/{path}")
        response.make_sequence()  # Closes the file that a streamed response reads.
        return response

    def get_text(self, path):
        """Return the text of the page at `path`, without its markup."""
        response = self.get(path)
        assert response.status_code == 200, response.text
        return " ".join(re.sub("<[^>]*>", " ", response.text).split())

    def post(self, path, **form):
        """Post `form` to `path` as the console's JavaScript does, and return the response."""
        return self.http.post(f"/console/{path}", data=form, headers=self.headers)

    def submit_form(self, path, **form):
        """Post a valid `form` to `path`, and return the text of the page that it redirects to."""
        response = self.post(path, **form)
        assert response.status_code == 200, response.text
        return self.get_text(response.json["location"].removeprefix("/console/"))

    def submit_invalid_form(self, path, **form):
        """Post an invalid `form` to `path`, and return the error message."""
        response = self.post(path, **form)
        assert response.status_code == 400, response.text
        return response.json["error"]

    def upload_files(self, files):
        """Upload `files`, which maps names to contents, and return the batch id."""
        batch = self.post("uploads").json["batch"]
        for name, content in files.items():
            request_options = {
                "data": content,
                "query_string": {"name": name},
                "headers": self.headers,
            }
            response = self.http.put(f"/console/uploads/{batch}/0", **request_options)
            assert response.status_code == 200, response.text
        return batch

    def run_job(self, kind, path, **form):
        """Post `form` to `path`, wait for the job of `kind` that it starts, and return the job."""
        self.submit_form(path, **form)
        return wait_for_job(self.study, kind)
