"""Raw Whisper output for an audio track, before segments are classified as speech or noise."""

import json
from typing import NamedTuple

import numpy as np

from geobaseline.corpus.media.decode import read_sound
from geobaseline.machine.pretrained import PretrainedModel

SAMPLE_RATE = 16_000
WINDOW_LENGTH = 30 * SAMPLE_RATE  # Whisper's input length is 30 seconds.
MAX_WINDOW_COUNT = 6
MIN_WINDOW_LENGTH = SAMPLE_RATE // 2
SILENCE_THRESHOLD = 1e-4  # A standard deviation, as a fraction of full scale.
# A window below the first probability and above the second is noise, and is not transcribed.
NOISE_LANGUAGE_PROBABILITY = 0.5
NOISE_NO_SPEECH_PROBABILITY = 0.2
MAX_TOKENS_PER_SECOND = 7
BEAM_COUNT = 4  # Beam search transcribes names more accurately than greedy decoding.


class Segment(NamedTuple):
    """Whisper's output for one window. The cache stores the fields in this order."""

    language: str  # Whisper's language code, which is mostly ISO 639-1.
    language_probability: float
    no_speech_probability: float
    text: str
    mean_log_probability: float  # Per token of `text`.


def transcribe_file(whisper: PretrainedModel, file: str) -> np.ndarray:
    """Transcribe each window of `file` with `whisper`, and return the segments as JSON."""
    windows = _select_windows(read_sound(file, SAMPLE_RATE))
    return np.array(json.dumps([_transcribe_window(whisper, window) for window in windows]))


def parse_segments(serialized: np.ndarray) -> list[Segment]:
    """Parse `serialized`, the cacheable output of `transcribe_file`."""
    return [Segment(*fields) for fields in json.loads(str(serialized))]


def _select_windows(waveform: np.ndarray) -> list[np.ndarray]:
    """Split `waveform` into equal windows, and select evenly spaced audible ones."""
    parts = np.array_split(waveform, max(1, -(-len(waveform) // WINDOW_LENGTH)))
    audible = [
        part for part in parts if len(part) >= MIN_WINDOW_LENGTH and part.std() > SILENCE_THRESHOLD
    ]
    selected_indices = np.linspace(0, len(audible) - 1, min(len(audible), MAX_WINDOW_COUNT)).round()
    return [audible[int(index)] for index in selected_indices]


def _transcribe_window(whisper: PretrainedModel, waveform: np.ndarray) -> Segment:
    """Detect the language of `waveform` with `whisper`, and transcribe it unless it is noise."""
    import torch

    network, config = whisper.network, whisper.network.generation_config
    inputs = whisper.processor(waveform, sampling_rate=SAMPLE_RATE, return_tensors="pt")
    encoded = network.get_encoder()(whisper.move_to_device(inputs)["input_features"])

    start = torch.tensor([[config.decoder_start_token_id]], device=network.device)
    logits = network(encoder_outputs=encoded, decoder_input_ids=start).logits[0, 0]
    language_probabilities = logits[list(config.lang_to_id.values())].float().softmax(0)
    token = list(config.lang_to_id)[int(language_probabilities.argmax())]
    language_probability = float(language_probabilities.max())
    language = token.strip("<|>")
    # In every Whisper vocabulary, the no-speech token directly precedes the no-timestamps token.
    no_speech_probability = float(logits.float().softmax(0)[config.no_timestamps_token_id - 1])
    if (
        language_probability < NOISE_LANGUAGE_PROBABILITY
        and no_speech_probability > NOISE_NO_SPEECH_PROBABILITY
    ):
        return Segment(language, language_probability, no_speech_probability, "", 0.0)

    generated = network.generate(
        encoder_outputs=encoded,
        language=token,
        task="transcribe",
        max_new_tokens=10 + MAX_TOKENS_PER_SECOND * len(waveform) // SAMPLE_RATE,
        num_beams=BEAM_COUNT,
        no_repeat_ngram_size=5,  # Prevents repetition loops.
        return_dict_in_generate=True,
        output_scores=True,
    )
    text = whisper.processor.decode(generated.sequences[0], skip_special_tokens=True).strip()
    log_probability = float(generated.sequences_scores[0])
    return Segment(language, language_probability, no_speech_probability, text, log_probability)
