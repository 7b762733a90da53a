"""Publishing prepared media to an S3 bucket, from which workers download by presigned URL.

The study directory keeps its own copy, which the machine systems and the report read.
"""

import mimetypes
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy import select

from geobaseline.core.errors import InputError
from geobaseline.core.progress import ProgressCallback, ignore_progress
from geobaseline.hits.schema import items
from geobaseline.study import Study

URL_EXPIRY_SECONDS = 15 * 60
UPLOAD_THREAD_COUNT = 8

mimetypes.add_type("audio/mp4", ".m4a")  # Safari requires it, and some systems lack it.


def guess_media_type(name: str) -> str:
    """Return the MIME type for the file name `name`."""
    return mimetypes.guess_type(name)[0] or "application/octet-stream"


class MediaBucket:
    """The S3 location at `url` (`s3://bucket/prefix`).

    Credentials, region and endpoint come from boto3's default provider chain.
    """

    def __init__(self, url: str) -> None:
        import boto3  # Slow to import, and most studies have no bucket.
        from botocore.config import Config

        self.url = url
        self._name, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/" if prefix.strip("/") else ""
        self._client = boto3.client("s3", config=Config(signature_version="s3v4"))

    def create_presigned_url(self, name: str) -> str:
        """Return a URL that allows reading the file `name` for `URL_EXPIRY_SECONDS`."""
        parameters = {"Bucket": self._name, "Key": self._prefix + name}
        with self._translate_errors():
            return self._client.generate_presigned_url("get_object", parameters, URL_EXPIRY_SECONDS)

    def get_origin(self) -> str:
        """Return the scheme and host of this bucket's presigned URLs."""
        url_parts = urlsplit(self.create_presigned_url("any"))
        return f"{url_parts.scheme}://{url_parts.netloc}"

    def upload_missing_files(self, files: Iterable[Path], progress: ProgressCallback) -> None:
        """Upload those of `files` that are not in the bucket, reporting to `progress`."""
        with self._translate_errors():
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._name, Prefix=self._prefix
            )
            stored_keys = {entry["Key"] for page in pages for entry in page.get("Contents", [])}
            missing = [file for file in files if self._prefix + file.name not in stored_keys]
            with ThreadPoolExecutor(UPLOAD_THREAD_COUNT) as pool:
                for completed_count, _ in enumerate(pool.map(self._upload_file, missing), 1):
                    progress("Uploading media", completed_count, len(missing))

    def _upload_file(self, file: Path) -> None:
        headers = {"ContentType": guess_media_type(file.name)}
        self._client.upload_file(str(file), self._name, self._prefix + file.name, headers)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (Boto3Error, BotoCoreError, ClientError) as error:
            raise InputError(f"The bucket {self.url} cannot be used: {error}") from None


def get_bucket(study: Study) -> MediaBucket | None:
    """Return the bucket in the settings of `study`, or None if it has none."""
    url = study.settings.server.bucket
    return MediaBucket(url) if url else None


def publish_media(study: Study, progress: ProgressCallback = ignore_progress) -> None:
    """Upload the missing non-training media of `study` to its bucket, if it has one."""
    if bucket := get_bucket(study):
        query = select(items.c.sound, items.c.picture).where(items.c.role != "training")
        with study.database.begin_read() as connection:
            names = {name for row in connection.execute(query) for name in row if name}
        bucket.upload_missing_files(
            (study.media_directory / name for name in sorted(names)), progress
        )
