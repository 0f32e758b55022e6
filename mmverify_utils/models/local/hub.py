"""A checkpoint's files, without loading it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError

from mmverify_utils.errors import UserError
from mmverify_utils.models.spec import ModelSpec


@contextmanager
def explained(spec: ModelSpec) -> Iterator[None]:
    try:
        yield
    except (OSError, HFValidationError) as error:
        if getattr(error, "errno", None):
            raise
        raise UserError(
            f"Could not get the model {spec.name}: {str(error).splitlines()[0]}\n"
            "Check its name. Its first use downloads it from the Hugging Face Hub, "
            "so connect to a network and run this again."
        ) from error


def fetch(spec: ModelSpec) -> str:
    """The checkpoint's folder. A pinned revision that is already here needs no network."""
    if Path(spec.name).is_dir():
        return spec.name
    with explained(spec):
        return snapshot_download(
            spec.name,
            revision=spec.revision,
            allow_patterns=["*.json", "*.jinja", "*.txt", "*.model", "model*.safetensors"],
            ignore_patterns=["*/*"],
        )
