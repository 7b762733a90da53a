"""Each built-in system repeats its recorded `locate` output on generated clips.

Replace a file in `locate/expected/` only in a commit that changes that system on purpose.
"""

import sys
from pathlib import Path

import pandas as pd
import pytest

import geobaseline
from geobaseline.machine.registry import BUILT_IN_SYSTEMS
from tests.support.fake_chat_server import FakeChatServer
from tests.support.loopback import serve_wsgi_app

INPUTS = Path(__file__).with_name("locate")
PRETRAINED_SYSTEMS = {"embedding", "ocr", "speech"}
OPTIONS = {
    "fusion": {"cues": "text,visual-nn,prior"},
    "i-vector": {"mixtures": 4},
    "gmm-svm": {"mixtures": 4},
    "gmm-ubm": {"mixtures": 4},
}


@pytest.mark.parametrize(
    "system",
    [
        pytest.param(name, marks=[pytest.mark.models] if name in PRETRAINED_SYSTEMS else [])
        for name in BUILT_IN_SYSTEMS
    ],
)
def test_locate_repeats_recorded_predictions(system, tmp_path):
    if system == "ocr" and sys.version_info >= (3, 15):
        pytest.skip("onnxruntime has no build for Python 3.15")
    output_path = tmp_path / "predictions.csv"
    with serve_wsgi_app(FakeChatServer()) as url:
        options = OPTIONS | {"vlm": {"endpoint": f"{url}/v1", "model": "fake"}}
        geobaseline.locate(
            INPUTS / "queries.csv",
            system,
            INPUTS / "training.csv",
            options=options.get(system),
            output=output_path,
        )

    actual, expected = (
        pd.read_csv(path).drop(columns="evidence")
        for path in (output_path, INPUTS / "expected" / f"{system}.csv")
    )
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-3)
