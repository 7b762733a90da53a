"""Parsing a page object from the Commons API into a `Video`."""

from html.parser import HTMLParser
from typing import Any
from urllib.parse import urljoin

from geobaseline.corpus.collections import transfers
from geobaseline.corpus.collections.videos import Video
from geobaseline.corpus.media.limits import VIDEO_BOX

type Page = dict[str, Any]

PROPERTY_PARAMETERS = {
    "prop": "coordinates|videoinfo|categories",
    "coprop": "type|globe",
    "coprimary": "all",
    "colimit": "max",
    "viprop": "url|user|size|mime|extmetadata|derivatives",
    "clshow": "!hidden",
    "cllimit": "max",
}


def parse_video_page(page: Page, endpoint: str) -> Video | None:
    """Parse `page` into a `Video`, resolving its file URL against `endpoint`.

    Returns None unless the page has camera coordinates on Earth, a free licence, and a file within
    the download limit.
    """
    # Object coordinates locate the subject, and are sometimes deliberately inaccurate.
    cameras = [
        coordinates
        for coordinates in page.get("coordinates", [])
        if (coordinates.get("type"), coordinates.get("globe")) == ("camera", "earth")
    ]
    info: dict[str, Any] = next(iter(page.get("videoinfo", [])), {})
    metadata = info.get("extmetadata") or {}  # PHP writes an empty mapping as [].

    def get_metadata_text(key: str) -> str:
        return _strip_html(str(metadata.get(key, {}).get("value", "")))

    file_url = _select_file_url(info)
    if (
        not (cameras and file_url and get_metadata_text("LicenseShortName"))
        or get_metadata_text("NonFree") == "true"
    ):
        return None
    camera = max(cameras, key=lambda coordinates: bool(coordinates.get("primary")))
    lat, lon = float(camera["lat"]), float(camera["lon"])
    author = get_metadata_text("Attribution") or get_metadata_text("Artist") or info.get("user", "")
    categories = (category["title"].partition(":")[2] for category in page.get("categories", []))
    return Video(
        id=f"M{page['pageid']}",  # The entity id, as in Special:EntityPage/M123.
        lat=lat,
        lon=lon,
        user=info.get("user") or author,
        title=page["title"].partition(":")[2].rpartition(".")[0],
        tags=",".join(category.replace(",", "") for category in categories),
        description=get_metadata_text("ImageDescription"),
        licence=", ".join(
            filter(None, [get_metadata_text("LicenseShortName"), get_metadata_text("LicenseUrl")])
        ),
        credit=", ".join(filter(None, [author, info.get("descriptionurl")])),
        precise=not _is_rounded(lat, lon),
        locator=urljoin(endpoint, file_url),
    )


def _is_rounded(lat: float, lon: float) -> bool:
    """Return whether `lat` and `lon` are both whole hundredths or minutes of a degree.

    Commons reports no accuracy, and such rounding implies an error of about 1 km.
    """
    return any(
        all(
            abs(degrees - round(degrees * subdivisions) / subdivisions) < 1e-6
            for degrees in (lat, lon)
        )
        for subdivisions in (100, 60)
    )


def _select_file_url(info: dict[str, Any]) -> str | None:
    """Return the URL of the best file in `info` that is within the download limit, or None.

    The order of preference is the largest WebM that fits `VIDEO_BOX`, the smallest other WebM,
    then the original.
    """
    max_bytes, seconds = transfers.MAX_DOWNLOAD_BYTES, info.get("duration", 0)
    webms = [
        file
        for file in info.get("derivatives", [])
        if file.get("type", "").startswith("video/webm")
        and file.get("bandwidth", 0) / 8 * seconds <= max_bytes
    ]

    def rank_file(file: dict[str, Any]) -> tuple[bool, int, int]:
        height_margin = VIDEO_BOX[1] - file.get("height", 0)
        return height_margin < 0, abs(height_margin), file.get("bandwidth", 0)

    if webms:
        return min(webms, key=rank_file)["src"]
    return info.get("url") if info.get("size", 0) <= max_bytes else None


class _TextExtractor(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.fragments: list[str] = []

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in ("br", "p", "div", "li", "td", "dd"):
            self.fragments.append(" ")

    def handle_data(self, data: str) -> None:
        if not self.cdata_elem:  # Not within <style> or <script>.
            self.fragments.append(data)


def _strip_html(html: str) -> str:
    extractor = _TextExtractor()
    extractor.feed(html)
    extractor.close()
    return " ".join("".join(extractor.fragments).split())
