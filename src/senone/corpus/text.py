"""How text is cut into words, and when two spellings are the same word."""

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from functools import cache, cached_property, lru_cache

_INVISIBLE = (
    "\u00ad\u061c\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e"
    "\u2060\u2066\u2067\u2068\u2069\ufeff"
)
# A joiner that ends a word may be part of its last letter.
_INVISIBLE_EDGES = _INVISIBLE.replace("\u200c\u200d", "")
_CHILLUS = dict(zip("ണനരറലളക", "ൺൻർർൽൾൿ", strict=True))
_SAME_AS = {
    **{f"{consonant}\u0d4d\u200d": chillu for consonant, chillu in _CHILLUS.items()},
    **dict.fromkeys(_INVISIBLE, ""),
    **dict.fromkeys("’‘ʼ´′＇", "'"),
    **dict.fromkeys("\u2010\u2011", "-"),
    "i\u0307": "i",  # What folding the case makes of Turkish İ.
}
_VARIANT = re.compile("|".join(_SAME_AS))
# Malayalam's conjunct ന്റ is also typed with a chillu.
_CHILLU_NTA = re.compile("ൻ\u0d4d(?=റ)|ൻ(?=റെ)")

_TAG = re.compile(r"<[^<>\s]+>|\[[^\[\]\s]+\]|\{[^{}\s]+\}|\+\+\w+\+\+")
_BREAK = re.compile(
    r"(?:--+|\.\.+|[–—―…;!?()\[\]{}“”„«»、。，！？；।॥،؛؟]|(?<!\d)[,/]|[,/](?!\d))+"
)
_LINK = re.compile(r"[-\u2010\u2011_]|(?<!\d)[.:]|[.:](?!\d)")
_ANY_LINK = re.compile("[-\u2010\u2011_.:'’]")
# A quick first look: these ranges, of ASCII, accents and Indic scripts, hold no punctuation.
_NOT_PLAIN = re.compile(
    r"[^\t-\r 0-9A-Za-z\xc0-\u036f\u0900-\u0963\u0980-\u09fc\u0b00-\u0c76\u0c85-\u0df3]"
)
_LONGEST_AFFIX = 3


def normalise(word: str) -> str:
    """The key under which transcripts, lexicons and language models match.

    It is case-folded NFC with one apostrophe, one hyphen, atomic Malayalam chillus and no
    invisible characters. Combining marks stay. `I` and `İ` become `i`, and `ı` stays: only a
    `Vocabulary` can tell that a capital `I` is Turkish.
    """
    if word.isascii():
        return word.lower()
    word = unicodedata.normalize("NFC", word).casefold()
    word = _VARIANT.sub(lambda found: _SAME_AS[found[0]], word)
    if "ൻ" in word:
        word = _CHILLU_NTA.sub("ന\u0d4d", word)
    return unicodedata.normalize("NFC", word)


def _fold(text: str, turkish: bool) -> str:
    return normalise(unicodedata.normalize("NFC", text).replace("I", "ı") if turkish else text)


class Vocabulary:
    """Words, found by any spelling that has their key.

    Keys are those of `normalise`, but for one thing: among words that are evidently Turkish, a
    capital `I` is `ı`. A word with `I` that is not found under one reading is sought under the
    other, so `KIZ` finds `kız` and `I` finds `i`, while `sık` never finds `sik`.
    """

    def __init__(self, words: Iterable[str], turkish: bool | None = None) -> None:
        """`words` hold no line breaks. `turkish` is judged from their letters unless given."""
        self.words: Sequence[str] = tuple(words)
        text = "\n".join(self.words)
        if turkish is None:
            # A few Turkish names do not make a vocabulary Turkish.
            marked = sum(map(text.count, ("ı", "İ", "I\u0307")))
            turkish = marked > 0 and 20 * marked > text.count("i") + text.count("I")
        self.turkish: bool = turkish
        self.keys: Sequence[str] = _fold(text, turkish).split("\n") if self.words else []
        self.firsts = dict(zip(self.keys[::-1], range(len(self.words))[::-1], strict=True))
        """The index of the first word that has each key."""

    def find(self, word: str) -> int | None:
        """The index of the first of `words` that matches."""
        key = _fold(word, self.turkish)
        index = self.firsts.get(key)
        if index is None and "I" in word:
            index = self.firsts.get(_fold(word, not self.turkish))
        if index is None and (self.turkish or "ı" in key):
            index = self._read_otherwise.get(key)
        return index

    def key(self, word: str) -> str:
        """The key of the word that matches, or else the key that `word` would have here."""
        index = self.find(word)
        return self.own_key(word) if index is None else self.keys[index]

    def own_key(self, word: str) -> str:
        """The key that `word` would have here, whatever it matches."""
        return _fold(word, self.turkish)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self.find(word) is not None

    @cached_property
    def _read_otherwise(self) -> dict[str, int]:
        return {
            _fold(word, not self.turkish): self.firsts[key]
            for word, key in zip(self.words, self.keys, strict=True)
            if "I" in word
        }


def is_tag(word: str) -> bool:
    """Whether a word is a transcriber's note, such as `<unk>` or `[noise]`, and has no spelling."""
    return _TAG.fullmatch(word) is not None


@cache
def is_punctuation(character: str) -> bool:
    """Whether a character is silent. Signs that are read aloud, such as `&` and `%`, are not."""
    if unicodedata.category(character).startswith("P"):
        return character not in "&%‰@#§"
    return character in "`´|"


def has_links(word: str) -> bool:
    """Whether `without_links` may change a word."""
    return _ANY_LINK.search(word) is not None


def without_links(word: str) -> str:
    """`e-mail` as `email`, and `dog's` as `dogs`. Numbers keep their points."""
    return _LINK.sub("", re.sub("['’]", "", word)) if not re.search(r"\d", word) else word


def split_words(text: str, known: Container[str] = ()) -> list[str]:
    """The words of `text`, in the user's spelling.

    `known` is a `Vocabulary`, a lexicon or a set of keys. A known token stays as written; others
    lose the punctuation around them. A hyphenated word that is not known whole is cut where that
    gives known parts.
    """
    if not _NOT_PLAIN.search(text):
        return text.split()
    words = []
    for token in text.replace("\u200b", " ").split():
        if token.isalnum() or not _NOT_PLAIN.search(token):
            words.append(token)
        else:
            words += _words_in(token, known)
    return words


def _is_known(word: str, known: Container[str]) -> bool:
    return known != () and (word in known or normalise(word) in known)


def _words_in(token: str, known: Container[str]) -> list[str]:
    marks = "".join(filter(is_punctuation, _NOT_PLAIN.findall(token)))
    edges = marks + _INVISIBLE_EDGES
    core = token.strip(edges)
    if not core.strip(marks + _INVISIBLE):
        return [token] if _is_known(token, known) else []
    if not marks:
        return [core]
    start = len(token) - len(token.lstrip(edges))
    for span in _spans(start, start + len(core), len(token)):
        if is_tag(form := token[span]) or _is_known(form, known):
            return [form]
    if not _NOT_PLAIN.search(core):
        return [core]
    pieces = _BREAK.split(core)
    if len(pieces) > 1:
        return [word for piece in pieces if piece for word in _words_in(piece, known)]
    parts = [part.strip(edges) for part in _LINK.split(core) if part.strip(marks + _INVISIBLE)]
    found = [_is_known(part, known) for part in parts]
    if any(found) and (all(found) or not _is_known(without_links(core), known)):
        return parts
    return [core]


@lru_cache(maxsize=1024)
def _spans(start: int, end: int, length: int) -> list[slice]:
    """The whole token, then its core with less and less of the punctuation around it."""
    firsts = {0, *range(max(start - _LONGEST_AFFIX, 0), start + 1)}
    lasts = {length, *range(end, min(end + _LONGEST_AFFIX, length) + 1)}
    spans = (slice(first, last) for first in sorted(firsts) for last in sorted(lasts))
    return sorted(spans, key=lambda span: span.start - span.stop)
