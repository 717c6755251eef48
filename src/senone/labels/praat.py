"""The tiers in a TextGrid file of any of Praat's forms: long, short, chronological or binary.

As Praat's manual says ("TextGrid file formats"), only the free-standing numbers, "texts" and
<flags> of a text file count. All else is comment, so the long form and the short one are the same.
"""

import io
import re
import struct
from collections.abc import Iterator

from senone.labels.fields import finite
from senone.labels.timeline import Span, Tier
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, decode_text, read_bytes

_BINARY = b"ooBinaryFile\x08TextGrid"
_CHRONOLOGICAL = "Praat chronological TextGrid text file"
_VALUE = re.compile(
    r"""(?:[\s=]++|![^\n]*+|[^\s"<!\d.+-][^\s=]*+|\.(?!\d))*+("(?:[^"]++|"")*+"|\S+|\Z)"""
)


def read_tiers(path: PathLike) -> list[Tier]:
    """All tiers, in the file's order."""
    content = read_bytes(path, text=True)
    values = _Binary(content) if content.startswith(_BINARY) else _Text(decode_text(content, path))
    try:
        is_chronological = isinstance(values, _Text) and values.is_chronological()
        values.time(), values.time()
        tiers = list(_chronological(values) if is_chronological else _tier_by_tier(values))
        if not values.is_finished():
            raise ValueError("it has more entries than it declares")
    except (ValueError, ZeroDivisionError, struct.error) as error:
        raise SenoneError(
            f"{path} is not a whole TextGrid ({error}); open it in Praat and save it again"
        ) from error
    return [tier._replace(spans=sorted(tier.spans)) for tier in tiers]


class _Text:
    def __init__(self, text: str) -> None:
        self._values = [*filter(None, _VALUE.findall(re.sub(r"\r\n?", "\n", text)))][::-1]

    def is_chronological(self) -> bool:
        """Reads the header."""
        if (kind := self.text()) == _CHRONOLOGICAL:
            return True
        if not (self.text() if kind.startswith("ooTextFile") else kind).startswith("TextGrid"):
            raise ValueError("its header is of another kind of file")
        return False

    def _next(self) -> str:
        if not self._values:
            raise ValueError("it ends early")
        return self._values.pop()

    def text(self) -> str:
        if (value := self._next())[0] != '"' or value[-1] != '"' or len(value) < 2:
            raise ValueError(f"{value[:20]} stands in place of a text in quotes")
        return value[1:-1].replace('""', '"')

    tier_class = text

    def time(self) -> float:
        numerator, _, denominator = self._next()[:40].partition("/")
        return finite(float(numerator) / float(denominator or 1)) + 0.0  # not -0

    def count(self) -> int:
        return int(self._next()[:40])

    def exists(self) -> bool:
        return self._next() != "<absent>"

    def is_finished(self) -> bool:
        return not any(value[0] == '"' for value in reversed(self._values))


class _Binary:
    def __init__(self, content: bytes) -> None:
        self._file = io.BytesIO(content.removeprefix(_BINARY))

    def _next(self, form: str) -> tuple:
        return struct.unpack(form, self._file.read(struct.calcsize(form)))

    def text(self) -> str:
        if (length := self._next(">H")[0]) < 0xFFFF:
            return self._next(f"{length}s")[0].decode("latin-1")
        units = b""
        for _ in range(self._next(">H")[0]):  # Characters are counted, and some take two units.
            units += self._next("2s")[0]
            units += self._next("2s")[0] if 0xD8 <= units[-2] <= 0xDB else b""
        return units.decode("utf-16-be")

    def tier_class(self) -> str:
        return self._next(f"{self._next('B')[0]}s")[0].decode("latin-1")

    def time(self) -> float:
        return finite(self._next(">d")[0])

    def count(self) -> int:
        return self._next(">i")[0]

    def exists(self) -> bool:
        return self._next("?")[0]

    def is_finished(self) -> bool:
        return not self._file.read(1)


def _tier_by_tier(values: _Text | _Binary) -> Iterator[Tier]:
    for _ in range(values.count() if values.exists() else 0):
        tier = _empty_tier(values)
        tier.spans.extend(_span(values, tier) for _ in range(values.count()))
        yield tier


def _chronological(values: _Text | _Binary) -> Iterator[Tier]:
    tiers = {number: _empty_tier(values) for number in range(1, values.count() + 1)}
    while not values.is_finished():
        if (tier := tiers.get(values.count())) is None:
            raise ValueError("an entry is for a tier that it lacks")
        tier.spans.append(_span(values, tier))
    yield from tiers.values()


def _empty_tier(values: _Text | _Binary) -> Tier:
    kind, name, domain = values.tier_class(), values.text(), (values.time(), values.time())
    if not kind.startswith(("IntervalTier", "TextTier")):
        raise ValueError(f"{kind[:20]} stands in place of a class of tier")
    return Tier(name, [], kind.startswith("TextTier"), domain)


def _span(values: _Text | _Binary, tier: Tier) -> Span:
    start = values.time()
    return start, start if tier.has_points else values.time(), values.text()
