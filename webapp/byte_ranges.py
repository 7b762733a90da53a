"""Media responses that support byte ranges without blocking a server thread."""

import io
from pathlib import Path

from flask import Response, abort, request
from werkzeug.exceptions import RequestedRangeNotSatisfiable
from werkzeug.wsgi import wrap_file

from geobaseline.media_store import guess_media_type


class FileSlice(io.FileIO):
    """The bytes of the file at `path` from offset `start` up to, but excluding, `stop`."""

    def __init__(self, path: Path, start: int, stop: int) -> None:
        super().__init__(path)
        self.seek(start)
        self._stop = stop

    def read(self, size: int | None = -1, /) -> bytes:
        """Read at most `size` bytes, or the rest of the slice if `size` is None or negative."""
        remaining_bytes = self._stop - self.tell()
        return super().read(
            remaining_bytes if size is None or size < 0 else min(size, remaining_bytes)
        )


def send_media(path: Path) -> Response:
    """Respond with the file at `path`, or with the byte range of it that the request asks for.

    The response has no file name or date, which could reveal when or how the file was recorded.
    Flask's `send_file` streams a range from the request's thread, so a few slow downloads would
    block every thread. This uses the WSGI file wrapper, which the server's event loop sends.
    """
    if not path.is_file():
        abort(404)
    file_size = path.stat().st_size
    response = Response(mimetype=guess_media_type(path.name), direct_passthrough=True)
    start, stop = 0, file_size
    if request.range and len(request.range.ranges) == 1:
        if not (byte_range := request.range.range_for_length(file_size)):
            raise RequestedRangeNotSatisfiable(file_size)
        start, stop = byte_range
        response.status_code = 206
        response.headers["Content-Range"] = f"bytes {start}-{stop - 1}/{file_size}"
    response.response = wrap_file(request.environ, FileSlice(path, start, stop))
    response.content_length = stop - start
    response.headers["Accept-Ranges"] = "bytes"
    response.headers["Cache-Control"] = "private, max-age=3600"
    return response
