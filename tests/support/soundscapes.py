"""Generated recordings with an acoustic signature for both the city and the uploader."""

import numpy as np
import pandas as pd
from scipy.io import wavfile

from geobaseline.corpus.items import Item

SAMPLE_RATE = 16_000


def write_wav(path, samples, rate=SAMPLE_RATE):
    """Write `samples` (-1 to 1) to `path` as 16-bit PCM at `rate`, and return the path."""
    wavfile.write(path, rate, np.round(np.asarray(samples) * 32767).astype(np.int16))
    return str(path)


def generate_soundscape(city, uploader, take, seconds=2.0):
    """Return noise, whistles and the beeps of `city`, filtered by `uploader`'s microphone."""
    city_rng, uploader_rng = np.random.default_rng([city, 1]), np.random.default_rng([uploader, 2])
    rng = np.random.default_rng([city, uploader, take, 3])
    time = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE

    def generate_beeps(hertz, amplitude):
        gate = (rng.uniform(1, 3) * time + rng.random()) % 1 < 0.4
        return amplitude * gate * np.sin(2 * np.pi * hertz * time)

    waveform = rng.standard_normal(len(time))
    for hertz in np.exp(city_rng.uniform(np.log(300), np.log(5000), 3)):
        waveform += generate_beeps(hertz, 1.5)
    waveform += generate_beeps(rng.uniform(300, 5000), 1.5)
    spectrum = np.fft.rfft(waveform)
    decibels = np.interp(np.linspace(0, 7, len(spectrum)), range(8), uploader_rng.normal(0, 3, 8))
    waveform = np.fft.irfft(spectrum * 10 ** (decibels / 20), len(time))
    return waveform * uploader_rng.uniform(0.1, 0.9) / np.abs(waveform).max()


def get_city_coordinates(city):
    """Return the latitude and longitude of the synthetic `city`."""
    return -50.0 + 13 * (city % 9), 179.9 - 31 * (city % 11)


def write_recordings(directory, cities, uploaders, takes, *, first_uploader=0, seconds=2.0):
    """Write recordings to `directory`, and return their training data frame.

    Each of `cities` cities has `uploaders` uploaders with `takes` recordings each.
    """
    rows = []
    for city, uploader_index, take in np.ndindex(cities, uploaders, takes):
        uploader = first_uploader + city * uploaders + uploader_index
        name = f"{city}-{uploader}-{take}"
        audio_path = write_wav(
            directory / f"{name}.wav", generate_soundscape(city, uploader, take, seconds)
        )
        lat, lon = get_city_coordinates(city)
        rows.append(
            (Item(name, f"u{uploader}", sound=audio_path), lat + 0.01 * uploader_index, lon)
        )
    items, lat, lon = zip(*rows, strict=True)
    return pd.DataFrame(items).assign(lat=lat, lon=lon)
