"""Cached SigLIP embeddings of frames and captions, as unit vectors in a shared space."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from geobaseline.machine.pretrained import PretrainedModel
from geobaseline.machine.visual.frames import sample_frames
from geobaseline.machine.workspace import Workspace

MAX_FRAMES = 6
CAPTION_BATCH_SIZE = 32


def embed_files(
    model: PretrainedModel, files: Sequence[str], workspace: Workspace
) -> Iterator[np.ndarray]:
    """Return, for each of `files`, one embedding per sampled frame under `model`.

    A file without frames gives an empty array.
    """
    cache_name, extract = f"embeddings-{model.fingerprint}", partial(_embed_frames, model)
    return workspace.features(cache_name, extract, files, in_process=True)


def embed_captions(
    model: PretrainedModel, captions: Sequence[str], workspace: Workspace
) -> np.ndarray:
    """Return the embedding of each of `captions` under `model`, cached in batches."""
    row_by_caption = {caption: row for row, caption in enumerate(dict.fromkeys(captions))}
    unique_captions = list(row_by_caption)
    embeddings = []
    for start in range(0, len(unique_captions), CAPTION_BATCH_SIZE):
        batch = unique_captions[start : start + CAPTION_BATCH_SIZE]
        embed = partial(_embed_caption_batch, model, batch)
        embeddings.append(workspace.load_or_compute(f"captions-{model.fingerprint}", batch, embed))
        workspace.progress("Embedding place names", start + len(batch), len(unique_captions))
    return np.concatenate(embeddings)[[row_by_caption[caption] for caption in captions]]


def compute_mean_direction(frames: np.ndarray) -> np.ndarray:
    """Return the normalized mean of the embeddings `frames`."""
    total = frames.sum(axis=0)
    return total / np.linalg.norm(total)


def _embed_frames(model: PretrainedModel, file: str) -> np.ndarray:
    """Embed the sampled frames of `file` with `model`."""
    frames = sample_frames(file, MAX_FRAMES)
    if not frames:
        return np.zeros(0, np.float32)
    pixels = model.move_to_device(model.processor(images=frames, return_tensors="pt"))
    return _normalize_output(model.network.get_image_features(**pixels))


def _embed_caption_batch(model: PretrainedModel, captions: list[str]) -> np.ndarray:
    """Embed one batch of `captions` with `model`."""
    # SigLIP was trained on lowercase captions padded to full length, and requires that format.
    tokens = model.processor(
        text=[caption.lower() for caption in captions],
        padding="max_length",
        max_length=model.network.config.text_config.max_position_embeddings,
        truncation=True,
        return_tensors="pt",
    )
    ids = tokens["input_ids"].to(model.network.device)
    return _normalize_output(model.network.get_text_features(input_ids=ids))


def _normalize_output(output: Any) -> np.ndarray:
    """Return the pooled embeddings in the model's `output`, at unit length."""
    vectors = output.pooler_output.float().cpu().numpy()
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
