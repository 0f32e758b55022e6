"""Where the package keeps things."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).parent


def shipped(name: str) -> Path:
    """`notebooks` or `data`: inside an installed package, and beside it in a checkout."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


def cache(name: str) -> Path:
    """A folder of things that can be made again, shared by all runs."""
    folder = Path(os.environ.get("MMVERIFY_CACHE") or user_cache_path("mmverify")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
