"""Seeded, stratified sampling of videos, with a limit per uploader."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping

from geobaseline.corpus.collections.videos import Video, compute_digest


def sample_videos(
    candidates: Iterable[Video],
    count: int,
    *,
    selected_videos: Collection[Video] = (),
    seed: int,
    per_uploader: int,
    groups: Mapping[str, Hashable] | None = None,
) -> list[Video]:
    """Select up to `count` videos from `candidates` to extend `selected_videos`.

    Each video comes from the group that has the fewest so far. `groups` maps video ids to groups,
    and `per_uploader` limits the videos of one uploader. The result depends on `seed` but not on
    the order of `candidates`, and sampling in several steps equals sampling at once.
    """
    groups = groups or {}
    uploader_counts = Counter(video.user for video in selected_videos)
    group_counts = Counter(groups.get(video.id) for video in selected_videos)
    selected_ids = {video.id for video in selected_videos}
    videos_by_group = defaultdict(list)
    for video in sorted(candidates, key=lambda video: compute_digest(seed, video.id)):
        if video.id not in selected_ids:
            videos_by_group[groups.get(video.id)].append(video)

    def iter_eligible(videos: list[Video]) -> Iterator[Video]:
        return (v for v in videos if not v.user or uploader_counts[v.user] < per_uploader)

    group_order = sorted(videos_by_group, key=lambda group: compute_digest(seed, group))
    queues = {group: iter_eligible(videos_by_group[group]) for group in group_order}
    sample: list[Video] = []
    while queues and len(sample) < count:
        group = min(queues, key=group_counts.__getitem__)
        if next_video := next(queues[group], None):
            sample.append(next_video)
            uploader_counts[next_video.user] += 1
            group_counts[group] += 1
        else:
            del queues[group]
    return sample
