"""Locating a Hugging Face model that the lab did not train."""

from pathlib import Path

from fineweb_lab.errors import LabError
from fineweb_lab.keys import digest
from fineweb_lab.store import Store

_DESCRIPTIONS = ["*.json", "*.txt", "*.model"]
_WEIGHTS = (["*.safetensors"], ["pytorch_model*.bin"])


def locate_model(store: Store, name: str) -> tuple[Path, str]:
    """Return a model's folder and a key of its content, so new weights never get old scores."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _download(name)
    if not (folder / "config.json").is_file():
        raise LabError(f"{name} has no config.json. Give model= a Hugging Face causal model.")
    patterns = [*_DESCRIPTIONS, *(pattern for kind in _WEIGHTS for pattern in kind)]
    files = {file.name: store.asset(file) for pattern in patterns for file in folder.glob(pattern)}
    return folder.absolute(), digest(files)


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        for weights in _WEIGHTS:
            wanted = _DESCRIPTIONS + weights
            folder = Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns="*/*"))
            if any(folder.glob(weights[0])):
                break
    except Exception as error:  # The client raises its own errors, its transport's and OSError.
        raise LabError(
            f"{name} is not a folder, and cannot be downloaded from the Hugging Face Hub "
            f"({type(error).__name__}). Check model= and the network; for a gated model, "
            "run `hf auth login`."
        ) from None
    return folder
