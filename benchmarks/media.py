"""What preparing a video costs, as a multiple of decoding, scaling and encoding it and no more.

python -m benchmarks.media [--seconds 10] [VIDEO ...]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av

from geobaseline.corpus.media import encode
from geobaseline.corpus.media.decode import middle_frame
from geobaseline.corpus.media.generate import generate_clip
from geobaseline.corpus.media.prepare import prepare


def encode_baseline(source: Path, target: Path, size: tuple[int, int]) -> None:
    """One pass into one file with the same encoder settings: no checks, turning or cleaning."""
    with av.open(str(source)) as input_file, av.open(str(target), "w") as output_file:
        input_video, input_audio = input_file.streams.video[0], input_file.streams.audio[0]
        input_video.cctx.thread_count = 1
        video_track = encode.add_video_track(output_file, size, input_video.guessed_rate)
        audio_track = encode.add_audio_track(output_file, 48_000, min(2, input_audio.cctx.channels))
        scaler = av.video.reformatter.VideoReformatter()
        for frame in input_file.decode(input_video, input_audio):
            if isinstance(frame, av.VideoFrame):
                scaled = scaler.reformat(
                    frame, *size, "yuv420p", interpolation="BICUBIC", threads=1
                )
                scaled.pict_type = av.video.frame.PictureType.NONE
                output_file.mux(video_track.encode(scaled))
            else:
                output_file.mux(audio_track.encode(frame))
        output_file.mux(video_track.encode(None) + audio_track.encode(None))


def measure_cpu_seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", type=Path, help="with sound; by default, generated")
    parser.add_argument("--seconds", type=float, default=10, help="length of generated clips")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = Path(temporary_directory)
        videos = arguments.videos
        for size in [] if videos else [(480, 270), (1920, 1080)]:
            videos.append(output_directory / f"generated-{size[1]}p.mp4")
            generate_clip(videos[-1], sign="Lisbon", seed=1, seconds=arguments.seconds, size=size)
        for video in videos:
            jobs = (
                partial(
                    encode_baseline, video, output_directory / "bare.mp4", middle_frame(video).size
                ),
                partial(prepare, video, output_directory),
            )
            timings = [[measure_cpu_seconds(job) for job in jobs] for _ in range(arguments.repeats)]
            baseline_seconds, prepare_seconds = map(min, zip(*timings, strict=True))
            print(
                f"{video.name}: prepare {prepare_seconds:.2f} s of CPU, bare encode {baseline_seconds:.2f} s, "
                f"ratio {prepare_seconds / baseline_seconds:.2f}"
            )


if __name__ == "__main__":
    main()
