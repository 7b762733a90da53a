"""The link recruiter: the researcher invites workers, and pays them from payout sheets."""

from typing import TYPE_CHECKING, ClassVar

from geobaseline.hits.recruiters.protocol import (
    Completion,
    PlatformMetadata,
    Posting,
    RecruiterCapabilities,
    RecruiterTerms,
)

if TYPE_CHECKING:
    from geobaseline.hits.settings.sections import PaySettings


class LinkRecruiter:
    """The `Recruiter` without an external service."""

    capabilities: ClassVar[RecruiterCapabilities] = RecruiterCapabilities(
        name="link",
        label="Links that I send",
        display_name="Links",
        report_phrase="by link",
        is_platform=False,
    )

    def __init__(self, pay: PaySettings) -> None:
        self._currency = pay.currency

    def fetch_terms(self, expected_minutes: int) -> RecruiterTerms:
        """Return terms with no fee and no minimum reward, for any `expected_minutes`."""
        return RecruiterTerms(self._currency, fee_rate_ppm=0)

    def prepare_posting(self, posting: Posting) -> PlatformMetadata:
        """Return empty metadata, because `posting` needs no external resources."""
        return {}

    def publish_posting(self, posting: Posting) -> PlatformMetadata:
        """Return empty metadata, because links work whenever the round of `posting` is open."""
        return {}

    def build_completion(self, posting: Posting, submission_id: str, passed: bool) -> Completion:
        """Return a completion whose code is `submission_id`, the worker's link code."""
        return Completion(code=submission_id, url=None, fields=None, more=True)
