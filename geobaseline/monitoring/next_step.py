"""The researcher's recommended next action, derived from a study's progress."""

from geobaseline.core.formatting import format_count
from geobaseline.hits.recruiters import is_platform
from geobaseline.hits.settings import Settings
from geobaseline.monitoring.status_types import (
    NextStep,
    NextStepKind,
    RoundBlocker,
    RoundStatus,
    StudyProgress,
)


def get_next_step(progress: StudyProgress, settings: Settings) -> NextStep:
    """Return the next action for a study with `progress` and `settings`."""
    latest_rounds = {round_status["kind"]: round_status for round_status in progress["rounds"]}
    if "main" not in latest_rounds:
        return _get_setup_step(progress, settings, latest_rounds.get("qualification"))
    if latest_rounds["main"]["state"] != "closed":
        return _get_collection_step(progress, latest_rounds["main"])
    if progress["report"] != "current":
        return _make_step("report", "Build the report.", "report DIR")
    if progress["money"]["owed_cents"]:
        return _make_step("pay", "Pay the workers what they are owed.", "pay DIR")
    return _make_step("done", "The study is complete. Read the report, or export the data.")


def find_primary_blocker(progress: StudyProgress) -> RoundBlocker | None:
    """Return the first blocker in `progress` that needs action, which a "free" step describes."""
    return next((blocker for blocker in progress["obstacles"] if blocker["blocks"]), None)


def _make_step(kind: NextStepKind, text: str, command: str = "") -> NextStep:
    return NextStep(step=kind, text=text, command=command)


def _get_collection_step(progress: StudyProgress, main_round: RoundStatus) -> NextStep:
    """Return the next action while `main_round` is open or paused."""
    if not progress["workers"]["consented"]:
        return _get_invitation_step(progress, main_round)
    if blocker := find_primary_blocker(progress):
        return _make_step("free", f"{blocker['why']} {blocker['remedy']}")
    assignment_counts = progress["assignments"]
    if remaining_count := assignment_counts["wanted"] - assignment_counts["complete"]:
        remaining_text = format_count(remaining_count, "assignment")
        return _make_step("wait", f"Watch the workers: {remaining_text} to go.")
    return _make_step("close", "Every HIT is done. Close the main round.", "round DIR main close")


def _get_setup_step(
    progress: StudyProgress, settings: Settings, qualification_round: RoundStatus | None
) -> NextStep:
    """Return the next action before the first main round."""
    rules = settings.qualification
    if qualification_round and qualification_round["state"] != "closed":
        if not progress["workers"]["consented"]:
            return _get_invitation_step(progress, qualification_round)
        if qualification_round["pilot"]:
            text = f"When the pilot has enough answers, close it and choose {rules.items} items."
            return _make_step("choose", text, "round DIR qualification close")
    if not progress["items"]["main"]:
        return _make_step("import", "Add the videos to be located.", "import DIR items.csv")
    if rules.required and progress["workers"]["qualified"] < settings.hits.workers:
        return _get_qualification_step(progress, settings, qualification_round)
    return _make_step("main", "Launch the main round.", "launch DIR main")


def _get_qualification_step(
    progress: StudyProgress, settings: Settings, qualification_round: RoundStatus | None
) -> NextStep:
    """Return the next action while too few workers have qualified for the main round."""
    if qualification_round and qualification_round["state"] == "paused":
        return _make_step("free", "Resume the qualification.", "round DIR qualification resume")
    if qualification_round and qualification_round["state"] == "open":
        missing_count = settings.hits.workers - progress["workers"]["qualified"]
        workers_text = format_count(missing_count, "more qualified worker")
        requirement = f"The main round needs at least {workers_text}."
        if _has_pending_workers(progress, qualification_round):
            return _make_step("wait", f"{requirement} Wait for them.")
        return _make_step("invite", f"{requirement} Send more links.", "links DIR --new 10")
    if (missing_count := settings.qualification.items - progress["items"]["qualification"]) > 0:
        videos_text = format_count(missing_count, "more video")
        text = f"Add {videos_text} for the qualification, and a few as reserves."
        return _make_step("import", text, "import DIR ideal10.csv --role qualification")
    text = "Launch the qualification."
    if qualification_round and qualification_round["pilot"]:
        text = "Launch the qualification, once you have chosen its items from the pilot."
    return _make_step("qualification", text, "launch DIR qualification")


def _has_pending_workers(progress: StudyProgress, round_status: RoundStatus) -> bool:
    """Return whether more workers can finish `round_status` without new invitations."""
    has_unused_links = progress["workers"]["invited"] > progress["workers"]["consented"]
    is_public = round_status["open_link"] or is_platform(round_status["recruiter"])
    return has_unused_links or is_public or progress["pace"]["active_workers"] > 0


def _get_invitation_step(progress: StudyProgress, round_status: RoundStatus) -> NextStep:
    """Return the next action while no worker has consented."""
    if is_platform(round_status["recruiter"]):
        return _make_step("wait", "Keep the server running, and wait for the first workers.")
    if progress["workers"]["invited"] or round_status["open_link"]:
        return _make_step("invite", "Send the workers their links.", "links DIR")
    return _make_step("invite", "Make links, and send them to workers.", "links DIR --new 10")
