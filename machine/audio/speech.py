"""The `speech` system: locates audio by its language and toponyms (2013 paper, section 7.1.1)."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import ClassVar, NamedTuple

import pandas as pd

from geobaseline.corpus.conditions import Modality
from geobaseline.corpus.items import ItemView
from geobaseline.machine.atlas import load_atlas
from geobaseline.machine.audio.languages import (
    estimate_language_distribution,
    get_language_name,
    remove_stopwords,
)
from geobaseline.machine.audio.whisper import Segment, parse_segments, transcribe_file
from geobaseline.machine.posterior import (
    DistributionPrediction,
    SpatialPrior,
    estimate_error_distribution,
    select_best_location,
)
from geobaseline.machine.pretrained import load_pretrained_model
from geobaseline.machine.protocol import CannotTrain, FitMetadata, Prediction
from geobaseline.machine.text_locator import RecognizedText, TextLocator
from geobaseline.machine.workspace import Workspace

# Whisper outputs a language and some words even for noise. A segment counts as speech only if its
# language probability is high, or if its no-speech probability is low and its mean token
# log-probability is high.
CONFIDENT_LANGUAGE_PROBABILITY = 0.8
MAX_NO_SPEECH_PROBABILITY = 0.3
MIN_MEAN_LOG_PROBABILITY = -1.0
MIN_LANGUAGE_PROBABILITY = 0.5  # Below this, the language is ignored but toponyms are still used.
# Whisper had little training data for these languages, and detects them in wind and water noise.
NOISE_LANGUAGES = frozenset({"cy", "haw", "jw", "km", "la", "mi", "nn", "si", "sn"})


class Transcript(NamedTuple):
    """The language and text of the speech in one file."""

    language: str  # Whisper's language code, or empty if the language is uncertain.
    words: RecognizedText

    def get_content_words(self) -> RecognizedText:
        """Return `words` without the stopwords of `language`."""
        return self.words._replace(text=remove_stopwords(self.words.text, self.language))


@dataclass
class Speech:
    """Combines the detected language's distribution with the toponyms in the transcript."""

    model: str = "openai/whisper-base"
    """A multilingual Whisper model: its Hugging Face name, or a directory."""

    needs: ClassVar[frozenset[Modality]] = frozenset({"sound"})
    uses: ClassVar[frozenset[Modality]] = needs

    def fit(self, training: pd.DataFrame, workspace: Workspace) -> FitMetadata:
        """Load Whisper, and fit the text system and the spatial prior on `training`."""
        self._whisper = load_pretrained_model(
            self.model, "WhisperForConditionalGeneration", workspace.progress
        )
        if not getattr(self._whisper.network.generation_config, "lang_to_id", None):
            raise CannotTrain(f"`model` must be a multilingual Whisper, but '{self.model}' is not.")
        self._text_locator = TextLocator(training, workspace)
        self._spatial_prior = SpatialPrior(load_atlas(workspace.progress), training)
        return {"training_items": len(training), "pretrained": self.model}

    def transcribe_files(
        self, files: Sequence[str], workspace: Workspace
    ) -> list[Transcript | None]:
        """Return the transcript of each of `files`, or None for a file without speech."""
        cache_name = f"speech-{self._whisper.fingerprint}"
        extract = partial(transcribe_file, self._whisper)
        outputs = workspace.features(cache_name, extract, files, in_process=True)
        return [build_transcript(parse_segments(output)) for output in outputs]

    def predict(self, queries: Sequence[ItemView], workspace: Workspace) -> list[Prediction | None]:
        """Locate each of `queries` whose speech has a toponym or an identified language."""
        files = [query.sound for query in queries if query.sound]
        transcript_by_file = dict(zip(files, self.transcribe_files(files, workspace), strict=True))
        transcripts = list(dict.fromkeys(filter(None, transcript_by_file.values())))
        languages = {transcript.language for transcript in transcripts}
        language_predictions = {code: self._predict_from_language(code) for code in languages}
        toponym_predictions = self._text_locator.predict_locations(
            [transcript.get_content_words() for transcript in transcripts], workspace
        )
        predictions: dict[Transcript | None, Prediction] = {}
        for transcript, toponym_prediction in zip(transcripts, toponym_predictions, strict=True):
            if toponym_prediction or transcript.language:
                predictions[transcript] = self._combine_predictions(
                    transcript, language_predictions[transcript.language], toponym_prediction
                )
        return [predictions.get(transcript_by_file.get(query.sound)) for query in queries]

    def _predict_from_language(self, code: str) -> DistributionPrediction:
        """Predict a location from the language `code` alone."""
        atlas = self._spatial_prior.atlas
        probabilities = estimate_language_distribution(code, self._spatial_prior)
        atlas_index, radius_km = select_best_location(atlas.lat, atlas.lon, probabilities)
        evidence = f"Placed by its language, in {atlas.area[atlas_index]}"
        lat, lon = float(atlas.lat[atlas_index]), float(atlas.lon[atlas_index])
        return DistributionPrediction(lat, lon, radius_km, evidence, probabilities=probabilities)

    def _combine_predictions(
        self,
        transcript: Transcript,
        language_prediction: DistributionPrediction,
        toponym_prediction: Prediction | None,
    ) -> Prediction:
        """Combine `language_prediction` and `toponym_prediction`, and quote `transcript`."""
        prediction: Prediction = language_prediction
        if toponym_prediction:
            prediction = self._spatial_prior.combine_predictions(
                [
                    estimate_error_distribution(toponym_prediction),
                    estimate_error_distribution(language_prediction),
                ]
            )
            if (prediction.lat, prediction.lon) == (toponym_prediction.lat, toponym_prediction.lon):
                # Visitors also name places, so a foreign language does not widen the radius.
                prediction = toponym_prediction
        language = get_language_name(transcript.language) or "speech"
        evidence = f"Heard {language}: {transcript.words.format_quote()} — {prediction.evidence}"
        return replace(prediction, evidence=evidence)


def build_transcript(segments: Sequence[Segment]) -> Transcript | None:
    """Join the `segments` that contain speech, or return None if there are none."""
    speech_segments = list(filter(_is_speech, segments))
    if not speech_segments:
        return None
    votes: dict[str, float] = defaultdict(float)
    for segment in speech_segments:
        votes[segment.language] += segment.language_probability
    language = max(votes, key=votes.__getitem__)
    is_identified = votes[language] >= MIN_LANGUAGE_PROBABILITY
    text = " ".join(segment.text for segment in speech_segments)
    return Transcript(language if is_identified else "", RecognizedText(text, _extract_names(text)))


def _extract_names(text: str) -> tuple[str, ...]:
    """Return the runs of capitalized words in `text`, ignoring each sentence's first word."""
    names = []
    for sentence in re.split(r"[.?!]", text):
        non_initial_tokens = re.findall(r"[\w-]+|,", sentence)[1:]
        runs = groupby(non_initial_tokens, key=lambda word: word.istitle() and len(word) > 1)
        names += [" ".join(run) for is_name, run in runs if is_name]
    return tuple(names)


def _is_speech(segment: Segment) -> bool:
    """Return whether `segment` contains speech rather than noise."""
    if not any(character.isalpha() for character in segment.text):
        return False
    if (
        segment.language_probability >= CONFIDENT_LANGUAGE_PROBABILITY
        and segment.language not in NOISE_LANGUAGES
    ):
        return True
    return (
        segment.no_speech_probability <= MAX_NO_SPEECH_PROBABILITY
        and segment.mean_log_probability >= MIN_MEAN_LOG_PROBABILITY
    )
