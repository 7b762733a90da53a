"""Loading of pretrained models. The libraries of the `models` extra are imported on first use."""

import hashlib
import io
import os
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from geobaseline.core.progress import ProgressCallback
from geobaseline.machine.protocol import CannotTrain

HUB_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class PretrainedModel:
    """A Transformers network and its input processor."""

    network: Any
    processor: Any

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights, so that cache entries depend on them and not on the model name."""
        samples = [weights.flatten()[:16].float().cpu() for weights in self.network.parameters()]
        content = b"".join(sample.numpy().tobytes() for sample in samples)
        return hashlib.sha256(content).hexdigest()[:8]

    def move_to_device(self, inputs: Any) -> Any:
        """Convert `inputs`, an output of `processor`, to the network's device and precision."""
        return inputs.to(self.network.device, self.network.dtype)


def is_installed(module_name: str) -> bool:
    """Return whether `module_name` is installed, without importing it."""
    return find_spec(module_name) is not None


def require_models_extra(*module_names: str) -> None:
    """Raise `CannotTrain` unless all of `module_names` are installed."""
    if not all(map(is_installed, module_names)):
        raise CannotTrain(
            'It needs the `models` extra: run pip install ".[models]" in the source directory.'
        )


def load_pretrained_model(
    name: str, model_class: str, progress: ProgressCallback
) -> PretrainedModel:
    """Load a model, downloading it from Hugging Face if it is not on disk.

    Args:
        name: A directory of weights, or the model's name on Hugging Face.
        model_class: The name of the class in `transformers` that loads the network.
        progress: Receives the download progress.

    Raises:
        CannotTrain: If the extra is missing, the hub is unreachable or the files are invalid.
    """
    require_models_extra("torch", "transformers")
    model_directory = Path(name).expanduser()
    if not model_directory.is_dir() and (model_directory.is_absolute() or name.startswith(".")):
        raise CannotTrain(f"The model '{name}' cannot be loaded: there is no such directory.")
    # Otherwise the hub client sends telemetry even when it loads cached weights.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        loader = getattr(transformers, model_class)
        if model_directory.is_dir():
            return _load_local_model(str(model_directory), loader)
        try:  # Cached weights load without a network request.
            return _load_local_model(name, loader)
        except OSError:
            _download_weights(name, loader, progress)
            return _load_local_model(name, loader)
    except _get_loading_error_types() as error:
        cause = str(error).strip().partition("\n")[0]
        raise CannotTrain(
            f"The model '{name}' cannot be loaded. Connect to Hugging Face once, or set the "
            f"`model` option to a directory that contains its weights. ({cause})"
        ) from error


def _get_loading_error_types() -> tuple[type[Exception], ...]:
    """Return the errors that the installation, the network or a model's files can cause.

    Any other error is a bug, and must not be reported as a system that was left out.
    """
    from huggingface_hub.errors import HTTPError, StrictDataclassError, XetDownloadError
    from safetensors import SafetensorError

    return (
        ImportError,  # A missing tokenizer backend or shared library.
        HTTPError,  # An unreachable hub.
        XetDownloadError,
        OSError,  # A missing file.
        ValueError,  # An invalid model name, an unknown model type or malformed JSON.
        StrictDataclassError,  # An invalid config.json.
        SafetensorError,  # Corrupt weights.
        UnpicklingError,
        RuntimeError,  # Weights of the wrong shape, or insufficient GPU memory.
    )


def _download_weights(name: str, loader: Any, progress: ProgressCallback) -> None:
    """Download the model `name` to the Hugging Face cache, reporting megabytes to `progress`."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from tqdm import tqdm
    from transformers import AutoProcessor

    class ProgressAdapter(tqdm):
        """A progress bar that calls `progress` instead of printing."""

        def display(self, *args: object, **kwargs: object) -> None:
            total = self.total and int(self.total) // 10**6
            progress(f"Downloading {name} (MB)", int(self.n) // 10**6, total)

    # Without a network this fails immediately, whereas the downloads would retry for minutes.
    get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=HUB_TIMEOUT_SECONDS)
    # The processor is downloaded first, so that cached weights imply a complete download.
    AutoProcessor.from_pretrained(name)
    loader.from_pretrained(name, tqdm_class=partial(ProgressAdapter, file=io.StringIO()))


@cache
def _load_local_model(source: str, loader: Any) -> PretrainedModel:
    """Load `source` from disk with the class `loader`, at the device's fastest precision."""
    import torch
    from transformers import AutoProcessor

    if accelerator := torch.accelerator.current_accelerator(check_available=True):
        options = {"dtype": torch.float16}
    elif torch.cpu.get_capabilities().get("avx512_bf16"):
        # Three times as fast as float32, but only eager attention has fast bfloat16 kernels.
        options = {"dtype": torch.bfloat16, "attn_implementation": "eager"}
    else:
        options = {"dtype": torch.float32}
    network, loading_info = loader.from_pretrained(
        source, local_files_only=True, output_loading_info=True, **options
    )
    if loading_info["missing_keys"]:  # Transformers would initialize them randomly.
        raise ValueError("The weights are incomplete, or belong to another architecture.")
    processor = AutoProcessor.from_pretrained(source, local_files_only=True)
    if not processor.tokenizer.vocab_size:  # Every text would decode to an empty string.
        raise ValueError("The tokenizer's files are missing.")
    network = network.requires_grad_(False).eval().to(accelerator or "cpu")
    return PretrainedModel(network, processor)
