"""Transcribing: a system bound to a language model and to the settings of the search."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from senone.corpus.audio import AudioLike
from senone.corpus.inputs import as_single_corpus
from senone.corpus.reading import CorpusLike, read_corpus
from senone.corpus.turns import unwritten
from senone.corpus.utterance import Corpus, SoundJudge
from senone.features import Analysed
from senone.labels import Interval
from senone.lm import LanguageModel, first_pass_of
from senone.recognition.batches import Results, in_batches
from senone.recognition.search import Search
from senone.recognition.system import System
from senone.recognition.transcript import Transcript, spoken_words, with_pauses
from senone.recognition.turns import turn_by_turn
from senone.recognition.vocabulary import is_of_phones, search_space
from senone.runtime.arrays import Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike
from senone.runtime.progress import Advance, log
from senone.runtime.settings import check_choice
from senone.search.decoding import Beams
from senone.search.lattice import concatenate
from senone.search.weights import Weights
from senone.segmentation import Segmenter

if TYPE_CHECKING:
    from senone.recognition.streaming import Stream


class Recogniser:
    """A decoder set up by `Model.recogniser`. It serves any number of calls, from any thread.

    Examples
    --------
    >>> recogniser = model.recogniser(adapt=False)
    >>> recogniser.transcribe_corpus("talk.wav").only() == recogniser.transcribe("talk.wav")
    True
    """

    def __init__(
        self,
        system: System,
        lm: LanguageModel,
        weights: Weights | None = None,
        *,
        beam: float | None = None,
        adapt: bool = True,
        lattices: bool = False,
        decoder: str = "tree",
        judge: SoundJudge | None = None,
        reject: bool = True,
    ) -> None:
        check_choice("decoder", decoder, ("tree", "stack"))
        weights, self._judge = weights or system.weights, judge
        beams = Beams.suiting(weights, beam)
        self._search = _search_for(system, lm, weights, beams, adapt, decoder == "stack", reject)
        self._settings = system, lm, weights, beams, adapt, decoder, lattices, reject
        self._keeps_lattices, self._can_stream = lattices, decoder == "tree"
        # A recogniser of phones labels its pauses, unless they would break a grammar's sentence.
        label = "" if hasattr(self._search, "grammar") else system.inventory.pause_label
        self._pause_label = label if label and is_of_phones(lm, system.inventory) else ""

    def transcribe(self, audio: AudioLike) -> Transcript:
        """The words of one recording, of any length."""
        return self.transcribe_corpus(as_single_corpus(audio, judge=self._judge)).only()

    def transcribe_corpus(
        self,
        corpus: CorpusLike,
        *,
        work: PathLike | None = None,
        longest: Seconds = Segmenter.longest,
    ) -> Results[Transcript]:
        """The words of each utterance. All that a speaker says helps to adapt to them.

        A whole recording of over `longest` s is diarised first, and its transcript has `turns`.
        A call that is cut short leaves its results in the folder `work`, where the next goes on.
        """
        if not isinstance(corpus, Corpus):
            corpus = unwritten(read_corpus(corpus, need_text=False, judge=self._judge))
        front_end = self._search.system.front_end

        def transcribe(utterances: Corpus) -> Results[Transcript]:
            task, process = "Transcribing", self._transcribe
            return in_batches(utterances, front_end, task, process, work, self._settings)

        if hasattr(self._search, "grammar"):  # Then a recording is one sentence.
            return transcribe(corpus)
        return turn_by_turn(corpus, transcribe, self._pause_label, longest)

    def stream(self, rate: int | None = None, *, pause: float | None = None) -> "Stream":
        """For live audio at `rate` Hz, by default the model's. `pause` seconds end an utterance."""
        from senone.recognition.streaming import Stream

        if not self._can_stream:
            raise SenoneError("the stack decoder cannot take live audio; use the tree decoder")
        return Stream(self._search, rate, pause, self._pause_label, self._keeps_lattices)

    def _transcribe(self, analysed: Analysed, advance: Advance) -> Iterator[Transcript]:
        search, (segments, frames) = self._search, Segmenter().split(analysed.frames)
        frames = search.system.front_end.apply(frames)
        lattices = search.lattices(frames, segments, analysed.frames.speakers)
        for n, sentences in enumerate(search.sentences(segments).by_utterance()):
            utterance, duration = analysed.utterances[n], float(analysed.durations[n])
            words: list[Interval] = []
            kept, score, rows = [], 0.0, slice(*analysed.frames.offsets[n : n + 2])
            for lattice in islice(lattices, len(sentences)):
                lattice = replace(lattice, times=utterance.start + lattice.times.clip(0, duration))
                if (hypothesis := search.words(lattice, frames.speech[rows])) is None:
                    log.warning(
                        "%s: no sentence of the grammar fits; it has no words", utterance.id
                    )
                else:
                    words += hypothesis.words
                    score += hypothesis.score
                    kept += [lattice] * self._keeps_lattices
                advance(duration / len(sentences))
            span = (utterance.start, utterance.start + duration)
            probability = frames.speech_probability[rows]
            spoken = spoken_words(words, probability, utterance.start, frames.hop)
            yield Transcript(
                utterance.id,
                tuple(with_pauses(spoken, self._pause_label, *span)),
                *span,
                utterance.recording,
                utterance.speaker,
                score,
                lattice=concatenate(kept) if kept else None,
                channel=utterance.channel_name,
            )


def _search_for(
    system: System,
    lm: LanguageModel,
    weights: Weights,
    beams: Beams,
    adapt: bool,
    stack: bool,
    reject: bool,
) -> Search:
    """The search that suits the kind of language model. Only that kind's code is imported."""
    if (ngrams := first_pass_of(lm)) is None:
        from senone.lm.grammar import Grammar
        from senone.lm.unigrams import sampled_unigram
        from senone.recognition.grammar_search import GrammarSearch

        if isinstance(lm, Grammar):
            return GrammarSearch.of(lm, system, weights, beams, adapt, stack, reject)
        ngrams = sampled_unigram(lm)
    kind = Search
    if stack:
        from senone.recognition.stack_search import StackSearch

        kind = StackSearch
    return kind(system, search_space(system, ngrams), weights, beams, adapt, lm)
