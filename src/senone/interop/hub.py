"""MFA's models on Hugging Face: telling a name from a path."""

import os
import re
from pathlib import Path

from senone.runtime.errors import SenoneError

_PUBLISHER = "MontrealCorpusTools"
_NAME = re.compile(r"(hf:/+)?(?:(\w[\w.-]*)/)?(\w[\w.-]*)(?:@(\w[\w.-]*))?", re.ASCII)


def hub_name(path: Path) -> tuple[str, str | None] | None:
    """The repository and revision that `path` names, if it is no file.

    A mistyped path must not go out to the network, nor bring a stranger's model. So the name has
    to show that it is MFA's, and not be that of a file here whose extension was forgotten.
    """
    if os.path.lexists(path) or not (match := _NAME.fullmatch(path.as_posix())):
        return None
    scheme, owner, name, revision = match.groups()
    if not (scheme or owner == _PUBLISHER):
        if owner or not name.endswith(("_mfa", "_arpa", "_cv")):
            return None
        if file := next(filter(os.path.lexists, (f"{path}.senone", f"{path}.zip")), None):
            raise SenoneError(f"there is no {path}; write {file}, or hf://{path} to download one")
    return f"{owner or _PUBLISHER}/{name}", revision
