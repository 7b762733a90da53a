"""A page object for the worker's page."""

import re

from playwright.sync_api import expect

from geobaseline.links import make_links


def open_as_new_worker(page, study, base_url):
    """Create a worker in `study`, and open their link below `base_url` in `page`."""
    (link,) = make_links(study, 1, base_url=base_url)
    page.goto(link.url)
    return WorkerPage(page)


class WorkerPage:
    """The actions of a worker on `page`, a Playwright page or frame. Index it by element id."""

    def __init__(self, page):
        self.page = page

    def __getitem__(self, element_id):
        return self.page.locator(f"#{element_id}")

    def get_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    @property
    def token(self):
        return re.search(r"/w/(\w+)/", self.page.url)[1]

    def wait_for_screen(self):
        """Wait until no request is pending, and return the id of the visible screen.

        It is "consent", "between", "background", "tutorial", "step" or "comment".
        """
        return self.page.locator("main:not([inert]) .screen:visible").get_attribute("id")

    def get_step_index(self):
        assert self.wait_for_screen() == "step"
        return int(self["step"].get_attribute("data-number"))

    def expect_step(self, step_index):
        visible_step = self.page.locator("main:not([inert]) #step:visible")
        expect(visible_step).to_have_attribute("data-number", str(step_index))

    def advance_to_first_step(self):
        actions = {
            "consent": self.give_consent,
            "between": self["claim"].click,
            "background": self.complete_background,
            "tutorial": self["next-lesson"].click,
        }
        while (screen := self.wait_for_screen()) != "step":
            actions[screen]()
        return self

    def give_consent(self):
        self["consent"].get_by_role("checkbox").check()
        self["consent"].locator(".primary").click()

    def play_beeps(self):
        """Play the audio check, and return its beep count."""
        self["play-beeps"].click()
        return int(re.search(r"(\d)\.m4a", self["beeps"].get_attribute("src"))[1])

    def complete_background(self):
        self.get_button(str(self.play_beeps())).click()
        self["background"].locator(".primary").click()

    def enter_coordinates(self, lat, lon):
        self["lat"].fill(f"{lat:.5f}")
        self["lon"].fill(f"{lon:.5f}")

    def get_coordinates(self):
        return tuple(float(self[input_id].input_value()) for input_id in ("lat", "lon"))

    def click_submit(self):
        self["submit"].click()
        self.wait_for_screen()

    def submit_answer(self, lat, lon):
        """Answer the current step with `lat` and `lon`, and dismiss any feedback."""
        self.enter_coordinates(lat, lon)
        self.click_submit()
        if self["continue"].is_visible():
            self["continue"].click()

    def submit_comment(self, text=""):
        self["comment"].get_by_role("checkbox").first.check()
        self["comment"].get_by_role("textbox").fill(text)
        self["comment"].locator(".primary").click()
        self.wait_for_screen()

    def finish_assignment(self, get_coordinates=lambda: (10, 20)):
        """Answer each remaining step with `get_coordinates()`, and submit the comment form."""
        while self.wait_for_screen() == "step":
            self.submit_answer(*get_coordinates())
        self.submit_comment()
