"""Generated clips in which a town's name appears only in speech, or only on a sign."""

import subprocess

import av
import numpy as np

from geobaseline.corpus.media import encode
from geobaseline.corpus.media.decode import read_sound
from geobaseline.corpus.media.generate import SAMPLE_RATE, generate_clip

SENTENCES = (
    "Hello everyone, greetings from {}.",
    "We have just arrived in {}, and the weather is nice.",
    "This is our first day in {}.",
    "Good morning {}! How are you today?",
)


def synthesize_speech(path, text, voice="en"):
    """Write `text`, spoken in the espeak-ng `voice`, to `path`, and return the path."""
    subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "-w", str(path), text], check=True)
    return str(path)


def write_sign_clip(path, town, seed):
    """Write a clip with `town` on a sign to `path`, and return the path."""
    generate_clip(path, sign=town, seed=seed)
    return str(path)


def write_speech_clip(path, town, seed):
    """Write a clip without a sign to `path`, with `town` spoken over wind and birdsong."""
    voice_file, scene_file = path.with_suffix(".wav"), path.with_suffix(".scene.mp4")
    sentence = SENTENCES[seed % len(SENTENCES)].format(town)
    voice = read_sound(synthesize_speech(voice_file, sentence), SAMPLE_RATE)
    generate_clip(scene_file, sign="", seed=seed, seconds=len(voice) / SAMPLE_RATE + 1)
    waveform = 0.25 * read_sound(scene_file, SAMPLE_RATE)
    waveform[SAMPLE_RATE // 2 :][: len(voice)] += voice

    with av.open(str(scene_file)) as scene, encode.create_mp4(path) as clip:
        video_stream = clip.add_stream_from_template(scene.streams.video[0])
        audio_stream = encode.add_audio_track(clip, SAMPLE_RATE, 1)
        for packet in scene.demux(video=0):
            if packet.size:
                packet.stream = video_stream
                clip.mux(packet)
        clip.mux(list(encode.encode_audio(audio_stream, [np.clip(waveform, -1, 1)[None]])))
    return str(path)
