"""Which utterances are English: by their words, and where these leave doubt, by their sound."""

import math
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cache

import numpy as np

from senone.corpus import Corpus, Utterance, is_tag, split_words
from senone.letter_to_sound.mapping import LetterToSound
from senone.lexicon import Lexicon
from senone.lexicon.texts import Texts
from senone.model import Model
from senone.recognition.batches import duration_of
from senone.search.transcripts import Transcripts
from senone.search.viterbi import best_paths
from senone.segmentation import Segmenter
from senone.universal.fitting import universal_model

# Evidence is the natural logarithm of the odds for English. The weights were chosen on single
# utterances in English, Spanish, French, Italian, Dutch, Czech and Mboshi.
_PLAIN, _AT_FIRST = 8.0, 0.5
_COMMON_WORD = 2.0  # and no more, as any language borrows English words
_UNLISTED_WORD = -3.0
_LETTER = math.log(12)  # the perplexity of a letter in an unknown language
_SOUND = 0.04  # the weight of a log likelihood, whose frames are not independent
_CHANCE_GAIN = 20.0  # of log likelihood for each word, beyond which the sound speaks for English
_SAMPLE = 12  # utterances


def english_utterances(corpus: Corpus, lexicon: Lexicon) -> set[str]:
    """The ids of those for the English model, given the user's `lexicon`, which may be empty."""
    model = Model.english("")
    words = {u.id: split_words(u.text or "", model.lexicon) for u in corpus.utterances}
    is_arpabet = all(model.acoustic.inventory.number(p) is not None for p in lexicon.phones)
    tokens = [word for sentence in words.values() for word in sentence]
    if not is_arpabet and 2 * sum(word in lexicon for word in tokens) >= len(tokens):
        return set()
    unigrams = dict(zip(model.lm.words, model.lm.ngrams.log_probs, strict=False))

    @cache
    def of_word(word: str) -> float:
        is_given = is_arpabet and word in lexicon
        return _PLAIN if is_given else _evidence_of_word(word, model.lexicon, unigrams)

    evidence = {id: _AT_FIRST + sum(map(of_word, sentence)) for id, sentence in words.items()}
    verdicts = [odds > 0 for odds in evidence.values() if abs(odds) >= _PLAIN]
    prior = _prior(verdicts)
    unclear = [u for u in corpus.utterances if abs(evidence[u.id] + prior) < _PLAIN]
    unclear = [u for u in unclear if any(map(str.isalpha, "".join(words[u.id])))]
    unclear = [u for u in unclear if duration_of(u) <= Segmenter.longest]
    stride = 1 + len(unclear) // _SAMPLE
    for utterances in unclear[::stride], [u for n, u in enumerate(unclear) if n % stride]:
        for id, odds in _evidence_of_sound(utterances, model.lexicon).items():
            evidence[id] += odds
        prior = _prior([*verdicts, *(evidence[u.id] + prior > 0 for u in utterances)])
        verdicts += [evidence[u.id] + prior > 0 for u in utterances]
        if len(set(verdicts)) == 1:  # Then the rest follow, unless their words speak against it.
            prior = max(abs(prior), _PLAIN) * (1 if verdicts[0] else -1)
            break
        prior = _prior(verdicts)
    return {id for id, odds in evidence.items() if odds + prior > 0}


def _evidence_of_word(word: str, english: Lexicon, unigrams: Mapping[str, float]) -> float:
    letters = "".join(filter(str.isalpha, unicodedata.normalize("NFKC", word))).replace("ʼ", "")
    if is_tag(word) or not letters:
        return 0.0
    if not unicodedata.name(letters[0], "").startswith("LATIN"):
        return -_PLAIN / 2
    if not letters.isascii():
        return _UNLISTED_WORD + (1 if word.istitle() else -1)
    if word not in english:
        # A name, an acronym or an address may be in any language's text.
        return 0.0 if word.istitle() or english.aloud.pattern(word) else _UNLISTED_WORD
    ratio = unigrams.get(english.key(word), -math.inf) + _LETTER * (len(letters) + 1)
    return float(min(max(ratio, 0), _COMMON_WORD))


def _prior(verdicts: Collection[bool]) -> float:
    """From the corpus's other utterances, by Laplace's rule of succession."""
    return math.log((sum(verdicts) + 1) / (len(verdicts) - sum(verdicts) + 1))


def _evidence_of_sound(utterances: Sequence[Utterance], english: Lexicon) -> dict[str, float]:
    """Under one acoustic model: English pronunciations against the usual values of the letters."""
    if not utterances:
        return {}
    model = universal_model()
    analysed = model.front_end.analyse(utterances, quiet=True)
    if not analysed.utterances:
        return {}
    frames, acoustic = model.front_end.apply(analysed.frames), model.speaker_independent

    def log_likelihoods(lexicon: Lexicon) -> dict[str, float]:
        texts = Texts.of(analysed.utterances, lexicon)
        sentences = [
            [model.lexicon.look_up([word.label])[0] if word.network else word for word in words]
            for words in texts.for_utterances(analysed.utterances)
        ]
        graph = Transcripts.of(sentences, acoustic.inventory, model.pauses).graph()
        paths = best_paths(graph, acoustic, frames)
        totals = np.diff(np.r_[0, paths.steps["score"].cumsum(dtype=float)][paths.offsets])
        return {
            analysed.utterances[n].id: total
            - _CHANCE_GAIN * sum(word.label in lexicon for word in sentences[n])
            for n, total in zip(paths.utterances.tolist(), totals.tolist(), strict=True)
        }

    # Unlisted words are read by letter both times, and numbers not at all.
    first = log_likelihoods(english.with_speller(None).with_mapping(LetterToSound()))
    second = log_likelihoods(model.lexicon)
    return {id: _SOUND * (first[id] - second[id]) for id in first if id in second}
