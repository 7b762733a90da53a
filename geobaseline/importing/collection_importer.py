"""Sampling, downloading and importing a collection's videos until a role has enough of them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from joblib import cpu_count
from sqlalchemy import select

from geobaseline.core.errors import InputError
from geobaseline.core.progress import NotifyCallback, ProgressCallback
from geobaseline.corpus.collections.sampling import sample_videos
from geobaseline.corpus.collections.videos import (
    Video,
    VideoCollection,
    VideoUnavailableError,
    compute_digest,
)
from geobaseline.corpus.items import Role
from geobaseline.hits.schema import items
from geobaseline.importing import add_items
from geobaseline.study import Study

CLIP_SECONDS = 90
MAX_CONSECUTIVE_FAILURES = 25  # This many indicate a fault in the service, not in the videos.


@dataclass
class CollectionImporter:
    """The state of one `fetch`, which extends `role` to `target_count` videos of `collection`."""

    study: Study
    role: Role
    target_count: int
    seed: int
    per_uploader: int
    collection: VideoCollection
    download_directory: Path
    progress: ProgressCallback
    notify: NotifyCallback

    added_count: int = 0
    selected_videos: list[Video] = field(default_factory=list)  # Includes earlier runs.
    failure_messages: dict[str, str] = field(default_factory=dict)  # By video id.
    _consecutive_failures: int = 0

    def import_sample(
        self, available_videos: Sequence[Video], groups: Mapping[str, Hashable]
    ) -> str:
        """Import a sample of `available_videos`, stratified by `groups` (keyed by video id).

        Returns a message that explains the shortfall, or "" if `target_count` was reached.
        """
        candidates, exclusion_counts = self._filter_eligible(available_videos)
        # Large enough to use every core, and small enough to keep few originals on disk.
        batch_size = 2 * cpu_count()
        while sample := sample_videos(
            (video for video in candidates if video.id not in self.failure_messages),
            self.target_count - len(self.selected_videos),
            selected_videos=self.selected_videos,
            seed=self.seed,
            per_uploader=self.per_uploader,
            groups=groups,
        ):
            for start in range(0, len(sample), batch_size):
                self._fetch_batch(sample[start : start + batch_size])
        if len(self.selected_videos) >= self.target_count:
            return ""
        return self._describe_shortfall(len(available_videos), exclusion_counts)

    def _filter_eligible(
        self, available_videos: Sequence[Video]
    ) -> tuple[list[Video], dict[str, int]]:
        """Return the eligible `available_videos`, and the number excluded for each reason.

        Videos that the role already has are in neither, and replace `selected_videos`.
        """
        columns = items.c["id", "user", "role", "picture", "withdrawn"]
        with self.study.database.begin_read() as connection:
            stored_items = connection.execute(select(*columns)).all()
        selected_ids = {
            item.id
            for item in stored_items
            if item.role == self.role and item.picture and not item.withdrawn
        }
        used_ids = {item.id for item in stored_items}
        excluded_uploaders = {item.user for item in stored_items if item.role != self.role} - {""}
        exclusion_rules: dict[str, Callable[[Video], bool]] = {
            "have ids that the study already uses": lambda video: video.id in used_ids,
            "are by uploaders with items in another role": (
                lambda video: video.user in excluded_uploaders
            ),
            "have no precise position": lambda video: self.role != "training" and not video.precise,
        }
        self.selected_videos = [video for video in available_videos if video.id in selected_ids]
        candidates = [video for video in available_videos if video.id not in selected_ids]
        exclusion_counts = {}
        for reason, is_excluded in exclusion_rules.items():
            remaining = [video for video in candidates if not is_excluded(video)]
            exclusion_counts[reason] = len(candidates) - len(remaining)
            candidates = remaining
        return candidates, exclusion_counts

    def _describe_shortfall(self, available_count: int, exclusion_counts: dict[str, int]) -> str:
        """Explain why each of the `available_count` videos that were not selected is missing."""
        selected_count = len(self.selected_videos)
        counts = exclusion_counts | {"could not be downloaded or read": len(self.failure_messages)}
        capped_count = available_count - selected_count - sum(counts.values())
        counts[f"would exceed the limit of {self.per_uploader} per uploader"] = capped_count
        details = "".join(f"; {count:,} {reason}" for reason, count in counts.items() if count)
        return (
            f"Only {selected_count:,} of {self.target_count:,} videos could be fetched. "
            f"{available_count:,} were found{details}."
        )

    def _fetch_batch(self, videos: Sequence[Video]) -> None:
        """Download `videos` one at a time, then import them in parallel."""
        files: dict[Video, Path] = {}
        for video in videos:
            self._report_progress(len(self.selected_videos) + len(files))
            file = self.download_directory.absolute() / f"{compute_digest(video.locator)}.video"
            try:
                self.collection.download_video(video, file)
                files[video] = file
            except VideoUnavailableError as error:
                self._record_failure(video, str(error))
        if files:
            self._import_files(files)
        self._report_progress(len(self.selected_videos))

    def _import_files(self, files: Mapping[Video, Path]) -> None:
        """Add the downloaded `files` to the study, and delete them."""
        frame = pd.DataFrame(list(files)).drop(columns=["precise", "locator"])
        frame["file"] = [str(file) for file in files.values()]
        result = add_items(self.study, frame, role=self.role, max_seconds=CLIP_SECONDS)
        causes_by_name = {file.name: cause for file, cause in result.rejected_files.items()}
        with self.study.database.begin_read() as connection:
            query = select(items.c.id).where(items.c.id.in_(frame["id"].tolist()))
            stored_ids = set(connection.scalars(query))
        for video, file in files.items():
            file.unlink(missing_ok=True)
            if video.id in stored_ids:
                self.selected_videos.append(video)
                self.added_count += 1
                self._consecutive_failures = 0
            else:  # Without a cause for the file, it was the row that failed validation.
                cause = causes_by_name.get(file.name, "its coordinates or metadata are invalid")
                self._record_failure(video, cause)

    def _record_failure(self, video: Video, cause: str) -> None:
        self.failure_messages[video.id] = f"Skipped {video.id} ({video.credit}): {cause}."
        self.notify(self.failure_messages[video.id])
        self._consecutive_failures += 1
        if self._consecutive_failures >= MAX_CONSECUTIVE_FAILURES:
            raise InputError(
                f"Stopped after {MAX_CONSECUTIVE_FAILURES} consecutive videos failed (last error: "
                f"{cause}). Videos added so far are kept ({self.added_count:,})."
            )

    def _report_progress(self, completed_count: int) -> None:
        self.progress("Fetching videos", completed_count, self.target_count)
