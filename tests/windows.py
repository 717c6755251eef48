"""Text files as Windows saves them."""

import pytest

ENCODINGS = pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])


def resave(encoding, *paths):
    """With a byte-order mark and CRLF."""
    for path in paths:
        path.write_text("\ufeff" + path.read_text("utf-8"), encoding, newline="\r\n")
