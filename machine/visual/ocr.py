"""The `ocr` system: locates an item by the text in its frames (2013 paper, section 7.2.1)."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from sys import version_info
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.machine.pretrained import is_installed, require_models_extra
from geobaseline.machine.protocol import CannotTrain, FitMetadata, Prediction
from geobaseline.machine.text_locator import RecognizedText, TextLocator
from geobaseline.machine.visual.frames import sample_frames
from geobaseline.machine.workspace import Workspace

MAX_ONNXRUNTIME_PYTHON = (3, 14)  # Matches the environment marker of the `models` extra.
MAX_FRAMES = 12
# A frame's longer side is scaled into this range of pixels. In smaller frames, words are split.
LONG_SIDE_RANGE = (960, 1280)
MIN_CONFIDENCE = 0.8  # Foliage and brickwork are recognized as letters, with lower confidence.
MIN_LETTER_COUNT = 2


@dataclass
class Ocr:
    """Recognizes signs and captions with RapidOCR, and passes the text to the `text` system."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"picture"})
    uses: ClassVar[frozenset[Modality]] = needs

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Load RapidOCR, and fit the `text` system on `training`."""
        _require_libraries()
        _load_engine()
        self._text_locator = TextLocator(training, workspace)
        return {"training_items": len(training), "pretrained": f"RapidOCR {version('rapidocr')}"}

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Return a prediction for each of `queries` whose frames show a toponym."""
        files = [query.picture for query in queries if query.picture]
        cache_name = f"signs-{version('rapidocr')}"
        lines_by_file = workspace.features(cache_name, recognize_lines, files, in_process=True)
        texts = [RecognizedText(", ".join(lines), list(lines)) for lines in lines_by_file]
        predictions = self._text_locator.predict_locations(texts, workspace)
        prediction_by_file = {
            file: replace(
                prediction, evidence=f"Read {text.format_quote()} — {prediction.evidence}"
            )
            for file, text, prediction in zip(files, texts, predictions, strict=True)
            if prediction
        }
        return [prediction_by_file.get(query.picture) for query in queries]


def recognize_lines(file: str) -> np.ndarray:
    """Return the distinct lines of text in the frames of `file`, in order of appearance."""
    lines: dict[str, str] = {}
    for frame in sample_frames(file, MAX_FRAMES):
        scale = np.clip(max(frame.size), *LONG_SIDE_RANGE) / max(frame.size)
        size = [max(1, round(scale * side)) for side in frame.size]
        for line in _load_engine()(frame.resize((size[0], size[1]))).txts or ():
            if sum(map(str.isalpha, line)) >= MIN_LETTER_COUNT:
                lines.setdefault(line.casefold(), line.strip())
    return np.array(list(lines.values()), str)


def _require_libraries() -> None:
    """Raise `CannotTrain`, with the remedy, unless RapidOCR and onnxruntime are installed."""
    if version_info[:2] > MAX_ONNXRUNTIME_PYTHON and not is_installed("onnxruntime"):
        current, supported = (
            f"{major}.{minor}" for major, minor in (version_info[:2], MAX_ONNXRUNTIME_PYTHON)
        )
        raise CannotTrain(
            f"It needs onnxruntime, which has no build for Python {current}. "
            f"Install the `models` extra on Python {supported} to use it."
        )
    require_models_extra("rapidocr", "onnxruntime")


@cache
def _load_engine() -> Any:
    """Return the RapidOCR engine, or raise `CannotTrain` if its installation is broken."""
    # Otherwise onnxruntime stores a device id and uploads usage events.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import onnxruntime
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidProtobuf
        from rapidocr import RapidOCR
        from rapidocr.utils.download_file import DownloadFileException
    except ImportError as error:  # For example, OpenCV lacks a system library.
        raise CannotTrain(f"RapidOCR cannot be imported: {error}") from error

    has_gpu = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    settings = {
        "Global.log_level": "error",
        "Global.text_score": MIN_CONFIDENCE,
        "Det.limit_type": "max",
        "Det.limit_side_len": LONG_SIDE_RANGE[1],
        "EngineConfig.onnxruntime.use_cuda": has_gpu,
    }
    warmup_image = Image.new("RGB", (256, 64))
    ImageDraw.Draw(warmup_image).text((10, 10), "Welcome", font_size=40)
    try:
        engine = RapidOCR(params=settings)
        engine(warmup_image)  # The weights load only once there is text to recognize.
    except (OSError, DownloadFileException, InvalidProtobuf) as error:
        raise CannotTrain(f"RapidOCR's weights cannot be loaded: {error}") from error
    return engine
