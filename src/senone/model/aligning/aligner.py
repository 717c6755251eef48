"""The passes of alignment: cut long recordings, adapt, align, and place the boundaries."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from senone.corpus import Corpus
from senone.corpus.inputs import Audio, as_corpus, as_single_corpus
from senone.features import Analysed
from senone.labels import Alignment
from senone.lexicon import Lexicon, Word
from senone.lexicon.texts import Texts
from senone.model.aligning.anchors import abridged, anchored_pieces
from senone.model.aligning.boundaries import exact_boundaries
from senone.model.aligning.fit import DOUBTFUL_FIT, fitted_paths, is_forced, sound_speech
from senone.model.aligning.labelling import doubts_of, words_of
from senone.model.aligning.timeline import has_words, phones_of
from senone.model.parts import Parts
from senone.model.pieces import Pieces
from senone.model.sources import Results, unusable, work_through
from senone.model.vocabulary import check_language, extended_lexicon
from senone.model.voices import Voices, sample_of_each_speaker
from senone.runtime.arrays import Floats, Ints, Records
from senone.runtime.collector import without_collections
from senone.runtime.errors import Problem
from senone.runtime.files import PathLike
from senone.runtime.progress import Advance
from senone.search.graph import Graph
from senone.search.transcripts import Transcripts
from senone.search.viterbi import best_paths
from senone.search.word_graph import NO_PLACE

_TURN = 6_000  # frames of a long recording that are adapted to together
_ADAPTATION_FRAMES = 6_000  # of each speaker
# On fewer frames, a full transform can bend the speech to fit a wrong transcript.
_FULL_TRANSFORM_FRAMES = 600


class _Found(NamedTuple):
    """The path of an utterance."""

    states: Records
    phones: Records
    fit: float
    log_likelihood: float


class Aligner:
    """A model bound to a lexicon."""

    def __init__(
        self, parts: Parts, lexicon: PathLike | Lexicon | None = None, *, states: bool = False
    ):
        self._parts, self._lexicon, self._states = parts, extended_lexicon(parts, lexicon), states

    def align(self, audio: Audio, text: str | None = None) -> Alignment:
        """One recording, of any length. Without `text`, its transcript lies beside it."""
        return self.align_corpus(as_single_corpus(audio, text, need_text=True)).only()

    def align_corpus(
        self, corpus: PathLike | Corpus, work: PathLike | None = None
    ) -> Results[Alignment]:
        """Each utterance of a corpus. All that a speaker says helps to adapt to them."""
        corpus = as_corpus(corpus, need_text=True)
        texts = Texts.of(corpus.utterances, self._lexicon)
        check_language(self._parts, texts)

        def align(analysed: Analysed, advance: Advance) -> Iterator[Alignment | Problem]:
            yield from self._align(analysed, texts.of_each(analysed.utterances))
            advance(analysed.durations.sum())

        results = work_through(corpus, self._parts.front_end, "Aligning", align, work, self)
        unknown = {
            word.label: count
            for word, count in texts.unlisted.items()
            if self._lexicon.is_dictionary or not word.pronunciations
        }
        return replace(results, unknown_words=unknown)

    def _align(
        self, analysed: Analysed, sentences: list[list[Word]]
    ) -> Iterator[Alignment | Problem]:
        parts = self._parts
        whole = Transcripts.of(sentences, parts.acoustic.inventory, parts.pauses)
        rough = Pieces.at_pauses(analysed.frames)
        frames = parts.front_end.apply(rough.of(analysed.frames, _TURN))
        pieces, transcripts = anchored_pieces(parts, self._lexicon, frames, rough, whole)
        counts = [len(rows) for rows in transcripts.rows]
        transcripts, places = abridged(transcripts, np.diff(pieces.offsets))
        voices = Voices.unknown(parts, pieces.of(frames))
        transcripts = replace(transcripts, genders=voices.genders())
        graph = transcripts.graph()
        voices = self._adapted(graph, voices)
        fitted = fitted_paths(graph, transcripts, voices.acoustic, voices.frames)

        needed, found = whole.least_frames(), {}
        for n, own in enumerate(pieces.by_utterance()):
            mine = slice(own.start, own.stop)
            states = _joined(fitted.states[mine], places[mine], counts[mine])
            # Too many words are no obstacle if some of them are found.
            is_heard = has_words(states) and not is_forced(states)
            if problem := unusable(analysed, n, min(needed[n], 1) if is_heard else needed[n]):
                yield problem
            elif not is_heard:
                lost = analysed.utterances[n]
                amount = "next to no" if has_words(states) else "no"
                reason = f"{amount} word of its transcript is found in it"
                yield Problem(lost.id, f"{lost.audio}: {reason}")
            else:
                fit, count = fitted.totals[own].sum(0)
                total = float(fitted.log_likelihoods[own].sum())
                found[n] = _Found(states, phones_of(states), float(fit / max(count, 1)), total)
        boundaries = self._boundaries(analysed, {n: each.phones for n, each in found.items()})
        with without_collections():
            timed = zip(found, found.values(), boundaries, strict=True)
            alignments = [self._labelled(analysed, whole, *each) for each in timed]
        yield from alignments

    def _labelled(
        self, analysed: Analysed, said: Transcripts, n: int, found: _Found, times: Floats
    ) -> Alignment:
        """Utterance `n`, whose phones have the boundaries `times`, from its start."""
        utterance, labels = analysed.utterances[n], said.labels(n)
        times, states = utterance.start + times, found.states if self._states else None
        return Alignment(
            utterance.id,
            tuple(words_of(found.phones, times, said.table, labels, states)),
            utterance.start,
            float(utterance.start + analysed.durations[n]),
            utterance.recording,
            utterance.speaker,
            round(found.fit, 2),
            tuple(doubts_of(found.phones, times, labels)),
            log_likelihood=None if np.isnan(found.log_likelihood) else found.log_likelihood,
            channel=utterance.channel_name,
        )

    def _adapted(self, graph: Graph, voices: Voices) -> Voices:
        frames = voices.frames
        if self._parts.unadapted is None or not self._parts.adapts_to_align:
            return voices
        paths = best_paths(
            graph, voices.acoustic, frames, sample_of_each_speaker(frames, _ADAPTATION_FRAMES)
        )
        return voices.adapted(sound_speech(paths, voices.acoustic, frames), _FULL_TRANSFORM_FRAMES)

    def _boundaries(self, analysed: Analysed, phones: dict[int, Records]) -> list[Floats]:
        """For some utterances, the (phones + 1,) boundaries of their phones, from their start."""
        parts, aligned = self._parts, []
        for n, own in phones.items():
            inner = parts.front_end.boundary_times(own["start"][1:] - analysed.frames.offsets[n])
            times = np.r_[0, inner, analysed.durations[n]]
            aligned.append((analysed.utterances[n], own["unit"], times))
        if parts.boundaries is None:
            return [times for *_, times in aligned]
        return exact_boundaries(parts.boundaries, aligned)


def doubtful(alignments: Iterable[Alignment]) -> list[Alignment]:
    """Those that have doubts or fit badly as a whole, the worst first."""
    chosen = [each for each in alignments if each.doubts or (each.score or 0) < DOUBTFUL_FIT]
    return sorted(chosen, key=lambda each: each.score or 0)


def _joined(pieces: list[Records], places: list[Ints], word_counts: list[int]) -> Records:
    """The states of consecutive pieces, with places that count through all of their words."""
    states, before = np.concatenate(pieces), np.cumsum(word_counts) - word_counts
    states["place"][states["place"] != NO_PLACE] = np.concatenate(
        [
            shift + kept[own["place"][own["place"] != NO_PLACE]]
            for own, kept, shift in zip(pieces, places, before, strict=True)
        ]
    )
    return states
