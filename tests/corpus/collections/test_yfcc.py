"""Listing videos from YFCC100M metadata."""

import bz2

import pytest

from geobaseline.core.errors import InputError
from geobaseline.core.progress import ignore_progress
from geobaseline.corpus.collections import yfcc
from tests.support.collections import make_yfcc_row


def list_videos(metadata):
    # Listing reads only the metadata file, so no server is needed at this URL.
    (videos,) = yfcc.YfccCollection(metadata, "http://127.0.0.1:9").iter_listings(
        metadata.parent, (), ignore_progress
    )
    return videos


def test_listing_returns_geotagged_videos_and_caches_them(tmp_path, monkeypatch):
    rows = [
        make_yfcc_row(1),
        make_yfcc_row(2, marker=0),
        make_yfcc_row(3, -1.0, -1.0),
        make_yfcc_row(4, "", ""),
    ]
    rows += ["a damaged row\n", make_yfcc_row(5, accuracy=11), make_yfcc_row(1)]
    metadata = tmp_path / "yfcc100m_dataset.bz2"
    metadata.write_bytes(bz2.compress("".join(rows).encode()))

    street, town = list_videos(metadata)
    assert (street.id, street.precise, town.id, town.precise) == ("1", True, "5", False)
    assert (street.lat, street.lon, street.tags) == (48.85837, 2.29448, "tram,são paulo")
    assert street.credit == "Nick 1, http://www.flickr.com/photos/1@N00/1/"
    monkeypatch.delattr(yfcc, "read_records")
    assert list_videos(metadata) == [street, town]


def test_listing_derives_s3_key_of_real_video(tmp_path):
    fields = make_yfcc_row(6000978367).split("\t")
    fields[14] = "http://www.flickr.com/videos/82103247@N00/6000978367/play/orig/c4be345b19"
    (tmp_path / "yfcc.tsv").write_text("\t".join(fields))
    (video,) = list_videos(tmp_path / "yfcc.tsv")
    assert video.locator == "data/videos/mp4/945/bb7/945bb7659e4ed9ace72401ed703f1a.mp4"


def test_listing_rejects_missing_or_empty_metadata(tmp_path):
    with pytest.raises(InputError, match="no YFCC100M metadata"):
        list_videos(tmp_path / "yfcc.tsv")
    (tmp_path / "yfcc.tsv").write_text(make_yfcc_row(1, marker=0))
    with pytest.raises(InputError, match=r"yfcc\.tsv lists no geotagged video"):
        list_videos(tmp_path / "yfcc.tsv")
