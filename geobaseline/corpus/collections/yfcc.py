"""The YFCC100M collection: geotagged Flickr videos in the Multimedia Commons S3 bucket."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from geobaseline.core.atomic_write import replace_file_atomically
from geobaseline.core.errors import InputError
from geobaseline.core.progress import ProgressCallback
from geobaseline.corpus.collections import transfers
from geobaseline.corpus.collections.transfers import ResponseBody, ServiceBusyError, TransferError
from geobaseline.corpus.collections.videos import (
    Circle,
    Video,
    VideoUnavailableError,
    compute_digest,
)
from geobaseline.corpus.tables.yfcc import YfccRecord, read_records

BUCKET = "multimedia-commons"
REGION = "us-west-2"
STREET_ACCURACY = 16


class YfccCollection:
    """A `VideoCollection` backed by a local metadata file and the S3 service at `endpoint`.

    `metadata_path` is the data set's table of photos and videos, or any subset of it.
    """

    def __init__(self, metadata_path: Path | str, endpoint: str | None = None) -> None:
        self._metadata_path = Path(metadata_path)
        if not self._metadata_path.is_file():
            raise InputError(f"Found no YFCC100M metadata file at {metadata_path}.")
        config = Config(
            signature_version=UNSIGNED,  # Public bucket: no credentials are read or sent.
            user_agent_extra=transfers.USER_AGENT_PRODUCT,
            read_timeout=transfers.TIMEOUT_SECONDS,
            retries={"total_max_attempts": 1},  # `transfers` does the retrying.
        )
        try:
            self._s3 = boto3.client("s3", REGION, endpoint_url=endpoint, config=config)
        except (ValueError, BotoCoreError) as error:
            raise InputError(f"Cannot use the bucket {BUCKET}: {error}.") from error

    def iter_listings(
        self, cache_directory: Path, circles: Sequence[Circle], progress: ProgressCallback
    ) -> Iterator[list[Video]]:
        """Yield one list of all geotagged videos, regardless of `circles`.

        The full metadata has 100 million rows, so the list is cached in `cache_directory`.
        """
        file_status = self._metadata_path.stat()
        file_version = self._metadata_path.name, file_status.st_size, file_status.st_mtime_ns
        cache_path = cache_directory / f"yfcc-{compute_digest(*file_version)}.json"
        if not cache_path.exists():
            videos, problems = {}, list[str]()
            for record in read_records(
                self._metadata_path, videos_only=True, on_problem=problems.append
            ):
                progress(f"Reading {self._metadata_path.name}", record.row, None)
                if video := _convert_record(record):
                    videos[video.id] = video
            if not videos:
                raise InputError(
                    " ".join([f"{self._metadata_path} lists no geotagged video.", *problems[:1]])
                )
            with replace_file_atomically(cache_path) as temporary_path:
                temporary_path.write_text(json.dumps(list(videos.values())))
        yield list(map(Video._make, json.loads(cache_path.read_bytes())))

    def download_video(self, video: Video, target_path: Path) -> None:
        """Download `video` to `target_path`, resuming any partial download."""
        transfers.download_file(partial(self._open_range, video.locator), target_path)

    @contextmanager
    def _open_range(self, key: str, offset: int) -> Iterator[ResponseBody]:
        range_arguments = {"Range": f"bytes={offset}-"} if offset else {}
        try:
            response = self._s3.get_object(Bucket=BUCKET, Key=key, **range_arguments)
        except ClientError as error:
            raise self._translate_error(error) from error
        except BotoCoreError as error:
            raise ServiceBusyError(f"{self._s3.meta.endpoint_url} cannot be reached") from error
        start = offset if "ContentRange" in response else 0
        with closing(response["Body"]) as body:
            try:
                size = start + response.get("ContentLength", 0)
                yield ResponseBody(start, size, body.iter_chunks(transfers.CHUNK_BYTES))
            except BotoCoreError as error:
                raise TransferError("the response was truncated") from error

    def _translate_error(self, error: ClientError) -> Exception:
        code = error.response["Error"]["Code"]
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        if code == "NoSuchBucket":
            return InputError(f"{self._s3.meta.endpoint_url} has no bucket {BUCKET}.")
        status_message = f"the bucket {BUCKET} returned HTTP {status} {code}"
        if status in (429, 503):
            headers = error.response["ResponseMetadata"]["HTTPHeaders"]
            return ServiceBusyError(status_message, headers.get("retry-after"))
        if status >= 500:
            return TransferError(status_message)
        return VideoUnavailableError(status_message)


def _convert_record(record: YfccRecord) -> Video | None:
    if record.lat is None or record.lon is None:
        return None
    file_hash = record.hash
    return Video(
        id=record.id,
        lat=record.lat,
        lon=record.lon,
        user=record.user,
        title=record.title,
        tags=record.tags,
        description=record.description,
        licence=f"{record.licence}, {record.licence_url}",
        credit=f"{record.nickname or record.user}, {record.page_url}",
        precise=record.accuracy >= STREET_ACCURACY,
        locator=f"data/videos/mp4/{file_hash[:3]}/{file_hash[3:6]}/{file_hash}.mp4",
    )
