"""Pronunciations of subwords."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from senone.lexicon.g2p import G2P
from senone.lexicon.letters import Letters
from senone.lexicon.lexicon import Lexicon
from senone.lexicon.pronunciation import LONGEST_SPELLED_WORD, Pronunciation, Pronunciations, Word
from senone.lexicon.rules import Rules
from senone.lm.subword_marks import Subword, grouped

_LEAST_STEM = 4  # letters; shorter pieces are listed words only by chance, as `s` and `a` are


def look_up_pieces(lexicon: Lexicon, labels: Sequence[str]) -> list[Word]:
    """Each of `labels`, which carry join marks.

    A whole word is said as ever, and so is a piece that the lexicon lists with its marks. Other
    pieces are left to the speller. One that a dictionary lists as a word may also be said so.
    """
    pieces = {label: Subword.of(label) for label in labels}
    whole = [label for label, piece in pieces.items() if piece.body == label or label in lexicon]
    words = dict(zip(whole, lexicon.look_up(whole), strict=True))
    rest = {
        label: piece._replace(body=lexicon.key(piece.body))
        for label, piece in pieces.items()
        if label not in words
    }
    spelled = _spell(lexicon, list(rest.values()))
    for (label, piece), ways in zip(rest.items(), spelled, strict=True):
        if lexicon.is_dictionary and len(piece.body) >= _LEAST_STEM and piece.body in lexicon:
            ways = tuple({w.phones: w for w in (*ways, *lexicon.pronounce(piece.body))}.values())
        words[label] = lexicon.in_trained_units(Word(label, piece.label, ways))
    return [words[label] for label in labels]


def join_pieces(pieces: Sequence[Word]) -> list[Word]:
    """The words that pieces spell, each said as the likeliest ways of its pieces in a row."""
    labels = [piece.label for piece in pieces]
    words = []
    for first, stop in pairwise(accumulate(map(len, grouped(labels)), initial=0)):
        if stop == first + 1:
            words.append(pieces[first])
            continue
        ways = (max(p.pronunciations, key=lambda way: way.probability) for p in pieces[first:stop])
        phones = tuple(phone for way in ways for phone in way.phones)
        # Two ways to cut one word may sound different, so the label keeps them apart.
        label = " ".join(labels[first:stop])
        words.append(Word(label, label, (Pronunciation(phones),)))
    return words


def _spell(lexicon: Lexicon, pieces: list[Subword]) -> list[Pronunciations]:
    pieces = [piece if len(piece.body) <= LONGEST_SPELLED_WORD else Subword("") for piece in pieces]
    if lexicon.speller is None:
        return [() for _ in pieces]
    if isinstance(lexicon.speller, Letters | Rules | G2P):
        return lexicon.speller.spell_subwords(pieces)
    return lexicon.speller.spell([piece.body for piece in pieces])
