"""Words such as `she'd` and `l'eau`, for dictionaries that list the clitic and its host apart."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from senone.lexicon.pronunciation import Pronunciations

_MOST_CLITICS = 3
_ENOUGH_EXAMPLES = 20


class Clitics:
    """The entries that begin or end with an apostrophe, and can join a word there."""

    def __init__(self, keys: Sequence[str], listed: Callable[[str], Pronunciations]) -> None:
        """`listed` gives the pronunciations of one of the dictionary's `keys`, and of no other."""
        self._keys, self._listed = keys, listed
        self._verdicts: dict[str, bool] = {}

    def split(self, key: str, *, any_host: bool = False) -> tuple[str, ...]:
        """Clitics and a listed host that spell `key`, or else with `any_host` an unlisted one."""
        splits = [*self._splits(key)] if 0 < key.count("'") <= _MOST_CLITICS else []
        best = next((parts for parts, host in splits if self._listed(host)), ())
        if not best and any_host and splits:
            return min(splits, key=lambda split: len(split[1]))[0]
        return best

    def _splits(self, key: str) -> Iterator[tuple[tuple[str, ...], str]]:
        """Each way to peel off clitics, with the host that is left."""
        first, last = key.find("'") + 1, key.rfind("'")
        peelings = [((), key[:last], (key[last:],)), ((key[:first],), key[first:], ())]
        # Of `d's`, either part may be the clitic; a host is the longer as a rule.
        for before, host, after in sorted(peelings, key=lambda peeling: -len(peeling[1])):
            if first and host.strip("'") and self._is_clitic(*before, *after):
                yield (*before, host, *after), host
                for parts, inner in self._splits(host):
                    yield (*before, *parts, *after), inner

    def _is_clitic(self, key: str) -> bool:
        """CMUdict lists `'s` as the name of the letter, which its own `dog's` contradicts."""
        if key not in self._verdicts:
            ways = [way.phones for way in self._listed(key)] if key != "'" else []
            fits = [
                any(
                    (whole[-len(way) :] if key[0] == "'" else whole[: len(way)]) == way
                    for way in ways
                )
                for word in (self._joined if ways else ())
                if (word.endswith(key) if key[0] == "'" else word.startswith(key))
                for whole in (pronunciation.phones for pronunciation in self._listed(word))
            ]
            is_refuted = len(fits) >= _ENOUGH_EXAMPLES and 2 * sum(fits) < len(fits)
            self._verdicts[key] = bool(ways) and not is_refuted
        return self._verdicts[key]

    @cached_property
    def _joined(self) -> list[str]:
        return [key for key in self._keys if "'" in key[1:-1]]
