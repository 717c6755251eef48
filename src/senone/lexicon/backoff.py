"""The nearest trained units for a grapheme or phone that training never saw."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations

from senone.lexicon.pronunciation import Phones, unit_of

# For each Latin letter, those that usually sound most like it, the nearest first.
_SIMILAR = dict(
    entry.split(":")
    for entry in """a:eo b:pv c:ks d:t e:ia f:vp g:k h:xk i:ye j:yzi k:cqg l:r m:n n:m o:ua p:bf
    q:kcg r:ld s:zc t:d u:ow v:wfb w:uv x:ksh y:ij z:s""".split()  # noqa: SIM905
)


class UnitBackoff:
    """Replaces a unit by the same with fewer diacritics, or else by those that romanise alike."""

    def __init__(self, units: Iterable[str]) -> None:
        self._units = dict.fromkeys(map(unit_of, units))
        self._nearest: dict[str, Phones] = {}

    def substitutions(self, phones: Sequence[str]) -> dict[str, Phones] | None:
        """What stands in for each unseen one of `phones`; None if most are of an unseen script."""
        unseen = [p for p in phones if p not in self._units and unit_of(p) not in self._units]
        if not unseen:
            return {}
        if 2 * sum(_script(phone) not in self._scripts for phone in unseen) >= len(phones):
            return None
        for phone in set(unseen) - self._nearest.keys():
            self._nearest[phone] = self._by_diacritics(phone) or self._by_sound(phone)
        return {phone: self._nearest[phone] for phone in unseen}

    def _by_diacritics(self, phone: str) -> Phones:
        if all(character in self._units for character in phone):
            return tuple(phone)
        base, *marks = list(unicodedata.normalize("NFKD", phone)[:6])
        kept = (some for n in range(len(marks), -1, -1) for some in combinations(marks, n))
        forms = (unicodedata.normalize("NFC", base + "".join(some)) for some in kept)
        return next(((form,) for form in forms if form in self._units), ())

    def _by_sound(self, phone: str) -> Phones:
        from difflib import SequenceMatcher

        latin, known = _romanised(phone), self._by_romanisation
        if not latin or phone[0].isdigit():
            return ()
        choices = (latin, *(c for letter in latin for c in letter + _SIMILAR.get(letter, "")))
        alike = next((known[choice] for choice in choices if choice in known), [])
        name = unicodedata.name(phone[0], "")

        def distance(unit: str) -> tuple[int, float]:
            """Plain letters first, then by name: Malayalam has five that romanise as n."""
            likeness = SequenceMatcher(None, name, unicodedata.name(unit[0], "")).ratio()
            return len(unicodedata.normalize("NFD", unit)), -likeness

        return (min(alike, key=distance),) if alike else ()

    @cached_property
    def _by_romanisation(self) -> dict[str, list[str]]:
        units: dict[str, list[str]] = {}
        for unit in sorted(self._units):
            units.setdefault(_romanised(unit), []).append(unit)
        return units

    @cached_property
    def _scripts(self) -> set[str]:
        return {*map(_script, self._units), ""}


def _script(unit: str) -> str:
    """Empty for digits, diacritics and marks, which go with any script."""
    is_letter = unicodedata.category(unit[0]) in ("Ll", "Lu", "Lo")
    return unicodedata.name(unit[0], "").partition(" ")[0] if is_letter else ""


def _romanised(unit: str) -> str:
    from anyascii import anyascii

    return anyascii(unit).lower()
