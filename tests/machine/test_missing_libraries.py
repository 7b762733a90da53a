"""Tests of the pretrained systems when their libraries are not installed."""

import pytest

from geobaseline.corpus.items import ItemView
from geobaseline.machine import pretrained
from geobaseline.machine.protocol import CannotTrain
from geobaseline.machine.registry import create_system
from geobaseline.machine.visual import ocr
from geobaseline.machine.workspace import Workspace
from tests.support.training import make_training_frame


@pytest.fixture(autouse=True)
def missing_extra(monkeypatch):
    monkeypatch.setattr(pretrained, "find_spec", lambda module_name: None)


@pytest.mark.parametrize("name", ["ocr", "speech", "embedding"])
def test_pretrained_system_reports_missing_extra(name, tmp_path, monkeypatch):
    monkeypatch.setattr(ocr, "version_info", (3, 14, 0))
    with pytest.raises(CannotTrain, match=r"pip install.*\[models\]"):
        create_system(name).fit(make_training_frame(), Workspace(tmp_path))


def test_ocr_reports_unsupported_python_version(tmp_path, monkeypatch):
    monkeypatch.setattr(ocr, "version_info", (3, 15, 0))
    with pytest.raises(CannotTrain, match=r"onnxruntime.*no build for Python 3\.15.*Python 3\.14"):
        create_system("ocr").fit(make_training_frame(), Workspace(tmp_path))


def test_fusion_skips_ocr_on_unsupported_python_version(tmp_path, monkeypatch):
    monkeypatch.setattr(ocr, "version_info", (3, 15, 0))
    system, workspace = create_system("fusion", {"cues": "text,ocr"}), Workspace(tmp_path)
    fit_metadata = system.fit(make_training_frame(), workspace)

    (prediction,) = system.predict([ItemView(picture="unread.png", tags=("cairo",))], workspace)

    assert prediction.evidence.startswith("text: ")
    assert fit_metadata["cues_left_out"].startswith("ocr (It needs onnxruntime")
