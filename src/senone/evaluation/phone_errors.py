"""Phone error rates: the reference is put into phones, and TIMIT's are folded to 39."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from senone.corpus import Corpus, is_corpus, is_tag, read_transcripts
from senone.corpus.segments import HOW_TO_LABEL, read_segments
from senone.corpus.timit import PHONES, SILENCE, to_39
from senone.evaluation.networks import has_alternation
from senone.evaluation.pairing import Pairs, Transcripts
from senone.evaluation.phones import PAUSES, is_timit, plain_phones
from senone.evaluation.words import Form
from senone.labels import Alignment, Interval
from senone.labels.fields import untimed
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike
from senone.runtime.progress import log

if TYPE_CHECKING:  # Lexicons load Numba, which takes longer than scoring most files does.
    from senone.lexicon import Lexicon

_NO_PHONES = PAUSES | {"spn"}


def holds_timit_phones(pairs: Pairs) -> bool:
    """Whether TIMIT's phones were recognised, its silence among them, where words were said."""
    hyp = {word.label for _, words in pairs for word in words}
    ref = (word.label for utterance, _ in pairs for word in utterance.words)
    return SILENCE in hyp and hyp <= PHONES and not PHONES.issuperset(ref)


def in_phones(
    pairs: Pairs, reference: Transcripts, lexicon: "PathLike | Lexicon | None"
) -> tuple[Pairs, list[Problem]]:
    """The pairs with phones on both sides, and the utterances whose phones are not known.

    Those of the reference come from `lexicon`, or else from a corpus's label files. Without either
    its text must be phones already.
    """
    from senone.lexicon import load_lexicon

    problems: list[Problem] = []
    if lexicon is not None:
        phones, problems = _pronounced(pairs, load_lexicon(lexicon))
    elif labelled := _labelled(reference):
        phones = labelled
        problems = [
            Problem(utterance.id, f"no phone labels, so not scored; {HOW_TO_LABEL}")
            for utterance, _ in pairs
            if utterance.id not in phones
        ]
    else:
        phones = {utterance.id: utterance.words for utterance, _ in pairs}
    ref = [phone for labels in phones.values() for phone in labels]
    hyp = [phone for _, words in pairs for phone in words]
    # TIMIT's smaller sets are told from CMUdict's by the silences on both sides.
    labels = {phone.label.lower() for phone in (*ref, *hyp)}
    folds = labels <= PHONES and all(any(p.label == SILENCE for p in s) for s in (ref, hyp))
    form = _folded if folds or is_timit(plain_phones(ref)) else _spoken
    known = {phone.label for phone in form(ref)}
    if 2 * sum(phone.label not in known for phone in form(hyp)) > len(hyp):
        raise SenoneError(
            "most of the hypothesis is no phone of the reference. It must come from a model of "
            f"phones; and give the model's lexicon, or {HOW_TO_LABEL}"
        )
    kept = ((utterance, words) for utterance, words in pairs if utterance.id in phones)
    return [(replace(u, words=form(phones[u.id])), form(words)) for u, words in kept], problems


def phone_forms(label: str, quoted: bool) -> list[Form]:
    """Unlike words, phones keep their case and their signs."""
    return [Form(label, label)]


def _folded(phones: Sequence[Interval]) -> tuple[Interval, ...]:
    from senone.lexicon import unit_of

    return tuple(replace(p, label=new) for p in phones for new in to_39([unit_of(p.label)]))


def _spoken(phones: Sequence[Interval]) -> tuple[Interval, ...]:
    """Without stress, pauses and noises."""
    from senone.lexicon import unit_of

    spoken = (p for p in phones if p.label.lower() not in _NO_PHONES and not is_tag(p.label))
    return tuple(replace(phone, label=unit_of(phone.label)) for phone in spoken)


def _labelled(reference: Transcripts) -> dict[str, Sequence[Interval]]:
    if isinstance(reference, str | Path) and is_corpus(reference):
        reference = read_transcripts(reference)
    labels = read_segments(reference.utterances)[0] if isinstance(reference, Corpus) else {}
    return {id: segments.phones for id, segments in labels.items() if segments.phones}


def _pronounced(
    pairs: Pairs, lexicon: "Lexicon"
) -> tuple[dict[str, Sequence[Interval]], list[Problem]]:
    """Unlisted words are guessed as they are in training."""
    from senone.lexicon.g2p import with_g2p
    from senone.lexicon.phones import phones_of_words

    utterances: list[Alignment] = [utterance for utterance, _ in pairs]
    words = [word for utterance in utterances for word in lexicon.words_of(utterance.text)]
    unlisted = {w.key for w in words if not w.pronunciations and not is_tag(w.label)}
    if unlisted and lexicon.speller is None:
        log.warning(f"Guessing the phones of {len(unlisted):,} words that the lexicon lacks")
        lexicon = with_g2p(lexicon)
    phones: dict[str, Sequence[Interval]] = {}
    problems = []
    for utterance in utterances:
        words = lexicon.words_of(utterance.text)
        if has_alternation(utterance.text):
            problems.append(
                Problem(utterance.id, "has { alternative / words }; not scored as phones")
            )
        elif oov := [w.label for w in words if not w.pronunciations and not is_tag(w.label)]:
            problems.append(Problem(utterance.id, f"cannot pronounce {oov[0]}; not scored"))
        else:
            phones[utterance.id] = untimed(phones_of_words(words))
    return phones, problems
