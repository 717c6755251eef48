"""MFA's models on Hugging Face: telling a name from a path."""

import os
import re
from pathlib import Path

_PUBLISHER = "MontrealCorpusTools"
_NAME = re.compile(r"(hf:/+)?(?:(\w[\w.-]*)/)?(\w[\w.-]*)(?:@(\w[\w.-]*))?", re.ASCII)


def hub_name(path: Path) -> tuple[str, str | None] | None:
    """The repository and revision that `path` names, if it is no file.

    A mistyped path must not go out to the network, so the name has to show that it is MFA's.
    """
    if os.path.lexists(path) or not (match := _NAME.fullmatch(path.as_posix())):
        return None
    scheme, owner, name, revision = match.groups()
    is_named_so = name.endswith(("_mfa", "_arpa", "_cv")) and not Path(owner or name).exists()
    if scheme or owner == _PUBLISHER or is_named_so:
        return f"{owner or _PUBLISHER}/{name}", revision
    return None
