"""Reading an HTK dictionary's output symbols, pauses and context-dependent phones."""

import re
from dataclasses import replace

from senone.acoustic import Inventory
from senone.interop.htk.acoustic import Fillers
from senone.interop.htk.contexts import split_name
from senone.labels import htk
from senone.labels.fields import LineError, one_field
from senone.lexicon import GARBAGE, PAUSE, Lexicon, Pronunciation, load_lexicon
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, numbered_lines, read_text

_USUAL = Fillers("sil", "sp", "spn")
_OUTPUT = re.compile(r'("[^"]*"|\S+)\s+\[([^\]]*)\]\s')


def read_words(
    source: PathLike | Lexicon, inventory: Inventory, fillers: Fillers = _USUAL
) -> tuple[Lexicon, dict[str, str]]:
    """The words in the model's units, and their output symbols."""
    words = load_lexicon(source)
    outputs = {} if isinstance(source, Lexicon) else _outputs(source, words)
    return _in_units(words, inventory, fillers), outputs


def _outputs(path: PathLike, lexicon: Lexicon) -> dict[str, str]:
    """By key, the output symbols that differ from their words. A word's first one counts."""
    outputs: dict[str, tuple[str, str]] = {}
    try:
        for number, line in numbered_lines(read_text(path)):
            if match := _OUTPUT.match(line):
                word, output = (" ".join(htk.strings(number, field)) for field in match.groups())
                word = one_field(word)
                outputs.setdefault(lexicon.key(word), (word, output))
    except LineError as error:
        raise SenoneError(f"{path}, {error}") from error
    return {key: output for key, (word, output) in outputs.items() if output != word}


def _in_units(lexicon: Lexicon, inventory: Inventory, fillers: Fillers) -> Lexicon:
    """With our names for the model's fillers, and with plain phones for those in context."""
    ours = {fillers.garbage: GARBAGE, fillers.short_pause: PAUSE, fillers.silence: PAUSE}
    foreign = [phone for phone in lexicon.phones if inventory.number(phone) is None]
    plain = dict(zip(inventory.units, inventory.phones, strict=True)) | ours
    names = {phone: plain.get(split_name(phone)[1], phone) for phone in foreign}
    if all(old == new for old, new in names.items()):
        return lexicon

    def renamed(way: Pronunciation) -> Pronunciation:
        phones = [names.get(phone, phone) for phone in way.phones]
        while len(phones) > 1 and phones[-1] == PAUSE:
            phones.pop()
        return replace(way, phones=tuple(phones))

    pairs = zip(lexicon.spellings, lexicon.items(), strict=True)
    entries = {word: dict.fromkeys(map(renamed, ways)) for word, (_, ways) in pairs}
    return Lexicon(entries, lexicon.speller)
