"""The tokeniser: a transcript's words, in the user's spelling, and where they stand in it."""

import re
import unicodedata
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from senone.corpus.orthography import Orthography
from senone.corpus.speaker_labels import speaker_labels
from senone.corpus.spelling import (
    INVISIBLE,
    NOTE,
    UNSPACED,
    Vocabulary,
    is_tag,
    normalise,
    without_notes,
)
from senone.corpus.unspaced import is_segmented, segment

__all__ = ["Vocabulary", "is_punctuation", "is_tag", "normalise", "split_words"]

Span = tuple[int, int]

# A joiner that ends a word may be part of its last letter.
_INVISIBLE_EDGES = INVISIBLE.replace("\u200c\u200d", "")
_SPOKEN_SIGNS = "&%‰@#§+=×÷±−°№℃℉≤≥"
_SIGNED_NUMBER = re.compile(r"(?<![\w.\-–])(?:[-–][$£€¥₹]?\.?|\.)\d")
# A quick first look: these ranges, of ASCII, accents and Indic scripts, hold no punctuation.
_NOT_PLAIN = re.compile(
    r"[^\t-\r 0-9A-Za-z\xc0-\u036f\u0900-\u0963\u0980-\u09fc\u0b00-\u0c76\u0c85-\u0df3]"
)
ADDRESS = re.compile(
    r"(?:[a-z]{3,5}://|www\.|[\w.+-]{1,64}@)[\w-]+\.[\w./:?=&%#~+-]+"
    r"|[\w.-]{1,99}\.(?:com|org|net|edu|gov|io|info|(?:co|ac)\.[a-z]{2})(?:/[\w./?=&%#~+-]*)?"
)
"""Of the web or of e-mail."""
_INITIALS = re.compile(r"(?:[0-9:]{0,5}[A-Za-z]|[A-Z][a-z])(?:\.[A-Za-z])+")
_LONGEST_AFFIX = 3
_NO_MARKS = Orthography()


@cache
def is_letter(character: str) -> bool:
    """Whether a character spells a sound in any language: a letter, a diacritic or a tone bar."""
    category = unicodedata.category(character)
    if category == "Sk":
        return "\u02b0" <= character <= "\u02ff" or "\ua700" <= character <= "\uab6b"
    if category[0] == "M":  # Variation selectors and keycaps only dress another character.
        return category != "Me" and not "\ufe00" <= character <= "\ufe0f"
    # Letters too new for Python's tables, those of private scripts, and Braille count as well.
    is_unassigned = category in ("Cn", "Co") and not "\U0001f000" <= character <= "\U0001faff"
    is_braille = "\u2801" <= character <= "\u28ff"
    return category[0] == "L" or is_unassigned or is_braille or character == "〇"


@cache
def is_punctuation(character: str) -> bool:
    """Whether a character is silent, as `,` and `♪` are. Signs such as `&` and `%` are not."""
    category = unicodedata.category(character)
    is_spoken = is_letter(character) or character in _SPOKEN_SIGNS or category == "Sc"
    return not is_spoken and (category[0] in "PSM" or category == "Cn")


def split_words(
    text: str, known: Container[str] = (), orthography: Orthography | None = None
) -> list[str]:
    """Tokenise `text` into words, in the user's spelling.

    Parameters
    ----------
    text
        A transcript. Its notes, such as `[points at the river]`, are left out.
    known
        A lexicon, a `Vocabulary` or a set of keys. A known token stays as written; others lose the
        punctuation around them, and are cut at hyphens where that gives known parts. Scripts
        without spaces are cut into known words and other characters.
    orthography
        The marks that are letters. By default, those of `known` if it is a lexicon.

    Examples
    --------
    >>> split_words('"Well," [turns to us] it is -5 ♪')
    ['Well', 'it', 'is', '-5']
    >>> split_words("我们是学生。", {"我们", "学生"})
    ['我们', '是', '学生']
    """
    if text.isascii() and not _NOT_PLAIN.search(text):
        return text.split()
    words = []
    for token in without_notes(text).replace("\u200b", " ").split():
        is_plain = token.isalnum() or not (_NOT_PLAIN.search(token) or _is_diacritic(token[0]))
        is_unspaced = not token.isascii() and UNSPACED.search(token)
        if is_plain and not is_unspaced:
            words.append(token)
            continue
        if orthography is None:
            usual = getattr(known, "orthography", _NO_MARKS)
            orthography = replace(usual, is_segmented=True) if is_segmented(text) else usual
        needs_cuts = is_unspaced and not orthography.is_segmented
        for piece in _segmented(token, known) if needs_cuts else [token]:
            words += [piece] if piece.isalnum() else _words_in(piece, known, orthography)
    return words


def _segmented(token: str, known: Container[str]) -> list[str]:
    """A dictionary's speller does best on whole words, so what it lacks stays together."""
    if (prefixes := getattr(known, "prefixes", None)) is None:
        prefixes = Vocabulary(known).prefixes if isinstance(known, Iterable) else {}
    return segment(token, prefixes, join_unlisted=getattr(known, "is_dictionary", False))


def word_spans(text: str, words: Sequence[str]) -> list[Span]:
    """The character offsets in `text` of the `words` that `split_words` made of it."""
    spoken, spans, end = without_notes(text), [], 0
    for word in words:
        start = (text if word[0] == "{" else spoken).index(word, end)
        spans.append((start, end := start + len(word)))
    return spans


def unspoken_parts(text: str, words: Sequence[str]) -> list[str]:
    """The notes and lone symbols of `text`: all that its `words` leave out but for punctuation."""
    if text.split() == words:
        return []
    edges = [0, *(edge for span in word_spans(text, words) for edge in span), len(text)]
    rest = " ".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    tokens = without_notes(rest).split()
    symbols = [t for t in tokens if any(unicodedata.category(c)[0] in "SM" for c in t)]
    notes = (note for note in NOTE.findall(text) if note[0] != "{" or note not in words)
    names = (text[start:end] for start, end, _, is_tag in speaker_labels(text) if not is_tag)
    return [*(" ".join(note.split()) for note in notes), *names, *symbols]


def without_links(word: str, letters: str = "") -> str:
    """`e-mail` as `email`, and `dog's` as `dogs`. Numbers, and marks that are `letters`, stay."""
    if re.search(r"\d", word):
        return word
    return _links(letters).sub("", word if "'" in letters else re.sub("['’]", "", word))


def _is_diacritic(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"


def _is_known(word: str, known: Container[str]) -> bool:
    return known != () and (word in known or normalise(word) in known)


def _any_of(marks: str, letters: str) -> str:
    return "[\0" + re.escape("".join(mark for mark in marks if mark not in letters)) + "]"


@cache
def _breaks(letters: str) -> re.Pattern[str]:
    """What parts words even without a space."""
    always = _any_of("–—―…;!?()[]{}“”„«»、。，！？；।॥،؛؟", letters)
    numeric = _any_of(",/", letters)
    return re.compile(rf"(?:--+|\.\.+|(?!^–\d){always}|(?<!\d){numeric}|{numeric}(?!\d))+")


@cache
def _links(letters: str) -> re.Pattern[str]:
    """What joins the parts of a compound."""
    always, numeric = _any_of("-\u2010\u2011_", letters), _any_of(".:", letters)
    return re.compile(rf"{always}|(?<!\d){numeric}|{numeric}(?!\d)")


def _words_in(token: str, known: Container[str], orthography: Orthography) -> list[str]:
    letters = orthography.marks
    marks = "".join(filter(is_punctuation, _NOT_PLAIN.findall(token)))
    if all(c in marks or c in INVISIBLE or _is_diacritic(c) for c in token):
        return [token] if _is_known(token, known) or token in ("<", ">") else []
    silent = "".join(m for m in marks if normalise(m) not in letters) if letters else marks
    edges = silent + _INVISIBLE_EDGES
    start = len(token) - len(token.lstrip(edges))
    end = len(token.rstrip(edges + orthography.never_final))
    if number := _SIGNED_NUMBER.search(token, 0, start + 3):
        start = min(start, number.start())
    core = token[start:end]
    if not marks:
        return [core]
    for span in _spans(start, end, len(token)):
        if is_tag(form := token[span]) or _is_known(form, known):
            return [form]
    if not _NOT_PLAIN.search(core) or ADDRESS.fullmatch(core):
        return [core]
    if _INITIALS.fullmatch(core) and getattr(known, "is_english", False):
        return [core]
    pieces = _breaks(letters).split(core)
    if len(pieces) > 1:
        return [word for piece in pieces if piece for word in _words_in(piece, known, orthography)]
    if _SIGNED_NUMBER.match(core):
        return [core]
    parts = [part.strip(edges) for part in _links(letters).split(core)]
    parts = [part for part in parts if part.strip(marks + INVISIBLE)]
    listed = [_is_known(part, known) for part in parts]
    if any(listed) and (all(listed) or not _is_known(without_links(core, letters), known)):
        return parts
    return [core]


@lru_cache(maxsize=1024)
def _spans(start: int, end: int, length: int) -> list[slice]:
    """The whole token, then its core with less and less of the punctuation around it."""
    firsts = {0, *range(max(start - _LONGEST_AFFIX, 0), start + 1)}
    lasts = {length, *range(end, min(end + _LONGEST_AFFIX, length) + 1)}
    spans = (slice(first, last) for first in sorted(firsts) for last in sorted(lasts))
    return sorted(spans, key=lambda span: span.start - span.stop)
