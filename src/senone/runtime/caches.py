"""Where results are kept from one command to the next."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """A folder in `SENONE_CACHE`, or else in the user's cache, which only this user can read."""
    folder = Path(os.environ.get("SENONE_CACHE") or user_cache_path("senone", False), name)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder
