"""Corpus validation: its size, its OOV words and its unusable utterances."""

from collections import Counter
from dataclasses import dataclass, field

from senone.corpus import AudioInfo, Corpus, Utterance, audio_info, read_audio
from senone.lexicon.lexicon import Lexicon
from senone.lexicon.pronunciation import Word
from senone.lexicon.texts import Texts
from senone.runtime.arrays import Seconds
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.progress import progress

# A phone has three states, and each takes a frame.
SHORTEST_PHONE: Seconds = 0.03
_FILES_A_SHARD = 16


@dataclass(frozen=True)
class CorpusReport:
    """What `check_corpus` finds. The figures are those of the usable utterances."""

    duration: Seconds
    speakers: int
    utterances: int
    rates: dict[int, int]
    """The number of utterances at each sampling rate."""
    words: int
    distinct_words: int
    unknown: dict[str, int]
    """The words that have no pronunciation, with their counts, the most frequent first."""
    problems: tuple[Problem, ...]
    approximated: dict[str, str] = field(default_factory=dict)
    """The words with letters that a model never saw, and what stands in for those."""
    unspoken: dict[str, int] = field(default_factory=dict)
    """Notes and lone symbols, with their counts."""
    letters: str = ""
    """The marks that are taken for letters."""


def check_corpus(corpus: Corpus, lexicon: Lexicon, *, training: bool = True) -> CorpusReport:
    """Decode all audio and look up all words, as `training` would, or else a trained model."""
    if training:
        lexicon = lexicon.for_training(utterance.text or "" for utterance in corpus.utterances)
    transcripts = Texts.of(corpus.utterances, lexicon)
    sentences = transcripts.for_utterances(corpus.utterances)
    texts = [[label for word in sentence for label in _labels(word)] for sentence in sentences]
    tokens = [token for text in texts for token in text]
    distinct = list(dict.fromkeys(tokens))
    covered = lexicon.covering(tokens) if training else lexicon
    words = dict(zip(distinct, covered.look_up(distinct), strict=True))
    fewest_phones = {
        token: min((len(way.phones) for way in word.pronunciations), default=1)
        for token, word in words.items()
    }
    problems = list(corpus.problems)
    usable: list[tuple[Utterance, AudioInfo]] = []
    counts: Counter[str] = Counter()
    for utterance, text, info in zip(corpus.utterances, texts, _listen(corpus), strict=True):
        phones = sum(fewest_phones[token] for token in text)
        if isinstance(info, Problem):
            problems.append(info)
        elif info.duration < phones * SHORTEST_PHONE:
            reason = f"{info.duration:.2f} s is too short for the {phones} phones of its transcript"
            problems.append(Problem(utterance.id, f"{utterance.audio}: {reason}"))
        else:
            usable.append((utterance, info))
            counts.update(text)
    labels: dict[str, str] = {}
    unknown: Counter[str] = Counter()
    for token, count in counts.most_common():
        label = labels.setdefault(words[token].key, token)
        if not words[token].pronunciations:
            unknown[label] += count
    return CorpusReport(
        duration=sum(info.duration for _, info in usable),
        speakers=len({utterance.speaker for utterance, _ in usable}),
        utterances=len(usable),
        rates=dict(Counter(info.rate for _, info in usable if not info.features).most_common()),
        words=counts.total(),
        distinct_words=len(labels),
        unknown=dict(unknown.most_common()),
        problems=tuple(problems),
        approximated=transcripts.approximated(lexicon),
        unspoken=transcripts.unspoken,
        letters=lexicon.orthography.marks,
    )


def _labels(word: Word) -> tuple[str, ...]:
    return (word.network and word.network.cut) or (word.label,)


def _listen(corpus: Corpus) -> list[AudioInfo | Problem]:
    """The format and true length of each utterance, or why it cannot be read."""
    from senone.runtime.parallel import map_shards

    utterances = corpus.utterances
    shards = [utterances[n : n + _FILES_A_SHARD] for n in range(0, len(utterances), _FILES_A_SHARD)]
    results: list[AudioInfo | Problem] = []
    with progress("Reading audio", len(utterances)) as advance:
        for decoded in map_shards(lambda shard: [_decode(u) for u in shard], shards):
            results += decoded
            advance(len(decoded))
    return results


def _decode(utterance: Utterance) -> AudioInfo | Problem:
    try:
        info = audio_info(utterance)
        if info.features:
            info.features.read(0, None if utterance.end is None else 1)  # which finds any damage
            return info
        samples = read_audio(utterance, info.rate)
    except SenoneError as error:
        return Problem(utterance.id, str(error))
    if not samples.any():
        return Problem(utterance.id, f"{utterance.audio}: every sample is zero")
    return AudioInfo(info.rate, info.channels, len(samples) / info.rate)
