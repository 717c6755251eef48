"""The model as users meet it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from senone import recognition
from senone.acoustic import AcousticModel, Mixtures
from senone.acoustic.inventory import GENDER
from senone.alignment import Aligner
from senone.alignment.boundary_model import BoundaryModel
from senone.alignment.judging import AcousticJudge
from senone.corpus.audio import AudioLike
from senone.corpus.inputs import as_single_corpus
from senone.corpus.reading import CorpusLike, read_corpus
from senone.features import FrontEnd
from senone.labels import Alignment
from senone.letter_to_sound.mapping import LetterToSound
from senone.lexicon import Lexicon, Pronunciation, load_lexicon
from senone.lexicon.cmudict import read_cmudict
from senone.lm import LanguageModel, NgramModel, first_pass_of
from senone.lm.protocol import check_model
from senone.model.history import History
from senone.model.storage import load_model, save_model
from senone.recognition import Results, System, Transcript
from senone.recognition.vocabulary import (
    check_shared_words,
    extended_lexicon,
    is_of_phones,
    with_added_words,
)
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, as_path
from senone.scorers import AcousticScorer, GaussianScorer, ScorerModel
from senone.search.lattice import Calibration
from senone.search.weights import Weights
from senone.search.word_table import Pauses

if TYPE_CHECKING:
    from senone.keywords import Hits, KeywordIndex
    from senone.keywords.index import Terms
    from senone.lm.grammar import Grammar
    from senone.recognition import Recogniser
    from senone.recognition.streaming import Stream


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A recogniser and aligner. `senone.train` makes one, and `senone.load` opens one.

    Examples
    --------
    >>> model.save("my.senone")
    >>> senone.load("my.senone").transcribe("talk.wav") == model.transcribe("talk.wav")
    True
    """

    front_end: FrontEnd
    acoustic: AcousticModel
    lexicon: Lexicon
    lm: NgramModel
    weights: Weights = field(default_factory=Weights)
    pauses: Pauses = field(default_factory=Pauses)
    unadapted: Mixtures | None = None
    """If `acoustic` models frames after fMLLR: the speaker-independent Gaussians."""
    boundaries: BoundaryModel | None = None
    """Without it, an alignment's boundaries stay on the frames of `front_end`."""
    history: History = field(default_factory=History)
    outputs: dict[str, str] = field(default_factory=dict)
    """By a word's key: what a transcript shows in its place, which may be nothing."""
    scorer_model: ScorerModel | None = None
    """It scores the senones in place of the Gaussians, or with them."""
    adapts_to_align: bool = True
    """If not, alignment uses `unadapted` alone, and only recognition adapts."""
    calibration: Calibration | None = None
    """Of word confidences, from held-out speech. Without it, the built-in one serves."""

    @classmethod
    def load(cls, path: PathLike | BinaryIO) -> Self:
        """The model in a senone file."""
        with as_path(path) as file:
            return load_model(cls, file)

    @classmethod
    def english(cls, text: str | None = None) -> "Model":
        """The built-in English model, trained on LibriSpeech.

        With the extra `english` installed, it knows all the words of CMUdict. Given a `text`, it
        takes only those that this may need, which is quicker.
        """
        model, more = replace(_english()), read_cmudict(text)
        return replace(model, lexicon=more.merged(model.lexicon)) if len(more) else model

    def save(self, path: PathLike | BinaryIO) -> None:
        """Write all of the model to one file."""
        with as_path(path, to_write=True) as file:
            save_model(self, file)

    def __repr__(self) -> str:
        mixtures = self.acoustic.mixtures
        sizes = f"{len(mixtures.sizes):,} senones, {len(mixtures.weights):,} Gaussians"
        return f"<Model: {sizes}, {len(self.lexicon):,} words, {self.front_end.rate} Hz>"

    def transcribe(self, audio: AudioLike) -> Transcript:
        """Recognise one recording, of any length, under the model's language model.

        Parameters
        ----------
        audio
            A file, `(samples, rate)` or an `Utterance`.

        Returns
        -------
        Transcript
            The words, with their times and confidences.

        Examples
        --------
        >>> all(0 < word.score < 1 for word in model.transcribe("talk.wav").words)
        True
        """
        return self._recogniser.transcribe(audio)

    def transcribe_corpus(
        self, corpus: CorpusLike, *, work: PathLike | None = None
    ) -> Results[Transcript]:
        """Like `transcribe`, for each utterance of a corpus. See `Recogniser.transcribe_corpus`."""
        return self._recogniser.transcribe_corpus(corpus, work=work)

    def stream(self, rate: int | None = None, *, pause: float | None = None) -> "Stream":
        """For live audio at `rate` Hz, by default the model's. `pause` seconds end an utterance."""
        return self._recogniser.stream(rate, pause=pause)

    def recogniser(
        self,
        lm: PathLike | LanguageModel | None = None,
        *,
        grammar: "PathLike | Grammar | None" = None,
        decoder: str = "tree",
        lexicon: PathLike | Lexicon | None = None,
        lm_weight: float | None = None,
        word_penalty: float | None = None,
        beam: float | None = None,
        adapt: bool = True,
        lattices: bool = False,
        reject: bool = True,
    ) -> "Recogniser":
        """Prepare to transcribe with other settings than the model's.

        Parameters
        ----------
        lm, grammar
            A language model, or else a JSGF grammar or a list of phrases.
        decoder
            "tree" or "stack".
        lexicon
            More pronunciations, and words that would otherwise be OOV.
        lm_weight, word_penalty
            The LM scale and word insertion penalty. As in HTK, a negative one gives fewer words.
        beam
            A wider one is slower, and makes fewer search errors.
        adapt
            Whether to adapt to each speaker.
        lattices
            Whether each `Transcript` keeps its lattice.
        reject
            Whether speech outside a grammar gives no words, or else the nearest sentence.

        Examples
        --------
        >>> model.recogniser(lm_weight=12, lattices=True).transcribe("talk.wav").lattice is None
        False
        """
        system = self.system(lexicon)
        if lm is not None and grammar is not None:
            raise SenoneError("give a language model or a grammar, not both")
        if grammar is not None:
            from senone.lm.grammar import Grammar, read_grammar

            lm = grammar if isinstance(grammar, Grammar) else read_grammar(grammar, system.lexicon)
        elif lm is not None:
            from senone.lm import load_lm

            check_model(lm := load_lm(lm))
            if (ngrams := first_pass_of(lm)) is not None and not is_of_phones(lm, system.inventory):
                check_shared_words(ngrams, system.lexicon)
        weights = Weights(
            self.weights.lm if lm_weight is None else lm_weight,
            self.weights.penalty if word_penalty is None else word_penalty,
        )
        lm = with_added_words(self.lm if lm is None else lm, system.lexicon, system.inventory)
        return recognition.Recogniser(
            system,
            lm,
            weights,
            beam=beam,
            adapt=adapt,
            lattices=lattices,
            decoder=decoder,
            judge=JUDGE,
            reject=reject,
        )

    def search(
        self,
        corpus: CorpusLike,
        terms: "Terms",
        *,
        threshold: float = 0.5,
        lm: PathLike | LanguageModel | None = None,
        lexicon: PathLike | Lexicon | None = None,
        work: PathLike | None = None,
    ) -> "Hits":
        """Find words and phrases in recordings, also those that the model does not know.

        Parameters
        ----------
        corpus, lm, lexicon, work
            As for `index`.
        terms
            A list of words and phrases, or a file that has one on each line.
        threshold
            The least probability of a hit.

        Examples
        --------
        >>> all(hit.score >= 0.5 for hit in model.search("new", ["window", "green box"]))
        True
        """
        from senone.keywords.index import check_terms

        terms = check_terms(terms, threshold, self.system(lexicon))
        index = self.index(corpus, lm=lm, lexicon=lexicon, work=work)
        return index.search(terms, threshold=threshold)

    def index(
        self,
        corpus: CorpusLike,
        *,
        lm: PathLike | LanguageModel | None = None,
        lexicon: PathLike | Lexicon | None = None,
        work: PathLike | None = None,
    ) -> "KeywordIndex":
        """Make recordings ready for any number of searches. `lm` and `lexicon` serve the decoder.

        The result is kept in the folder `work`, by default in the user's cache, so no audio is
        decoded twice.
        """
        from senone.keywords import KeywordIndex
        from senone.keywords.indexing import index_entries

        system, lm = self.system(lexicon), Path(lm) if isinstance(lm, str) else lm
        recogniser = partial(self.recogniser, lm, lexicon=lexicon, lattices=True)
        corpus = read_corpus(corpus, need_text=False, judge=JUDGE)
        entries = index_entries(corpus, system, recogniser, self.lm if lm is None else lm, work)
        return KeywordIndex(system, *entries)

    def align(
        self,
        audio: AudioLike,
        text: str | None = None,
        *,
        lexicon: PathLike | Lexicon | None = None,
        states: bool = False,
        keep_words: bool = False,
        adapt: bool = True,
    ) -> Alignment:
        """Force-align one recording, of any length, with its transcript.

        Parameters
        ----------
        audio
            A file, `(samples, rate)` or an `Utterance`.
        text
            By default, that of the transcript beside the file.
        lexicon
            More words and pronunciations.
        states
            Whether phones get their HMM states.
        keep_words
            Whether words that are judged unspoken get an interval too.
        adapt
            Whether to adapt to each speaker (fMLLR) and align again.

        Returns
        -------
        Alignment
            The words with their phones, in seconds; their probabilities, and any doubts.

        Examples
        --------
        >>> word = model.align("talk.wav").words[0]
        >>> word.start == word.phones[0].start < word.end
        True
        """
        corpus = as_single_corpus(audio, text, need_text=True, judge=JUDGE)
        return self.align_corpus(
            corpus, lexicon=lexicon, states=states, keep_words=keep_words, adapt=adapt
        ).only()

    def align_corpus(
        self,
        corpus: CorpusLike,
        *,
        lexicon: PathLike | Lexicon | None = None,
        states: bool = False,
        keep_words: bool = False,
        adapt: bool = True,
        work: PathLike | None = None,
        on_batch: Callable[[list[Alignment]], object] | None = None,
    ) -> Results[Alignment]:
        """Like `align`, for each utterance of a corpus.

        A call that is cut short leaves its results in the folder `work`, where the next goes on.
        `on_batch` is called with the alignments of a few speakers at a time, as they are ready.
        """
        scorer = (self if adapt else replace(self, adapts_to_align=False)).scorer
        system = replace(self.system(lexicon), scorer=scorer.for_alignment())
        aligner = Aligner(system, self.boundaries, self.history.language, states, keep_words)
        return aligner.align_corpus(read_corpus(corpus, judge=JUDGE), work, on_batch)

    def pronounce(self, word: str) -> tuple[Pronunciation, ...]:
        """The listed pronunciations of a word, or else guesses; none if it cannot be said."""
        return self.lexicon.pronounce(word)

    @cached_property
    def scorer(self) -> AcousticScorer:
        """What turns this model's frames into senone scores."""
        gaussians = GaussianScorer(self.acoustic, self.unadapted, self.adapts_to_align)
        if self.acoustic.tree.asks(GENDER):
            from senone.scorers.genders import GenderScorer

            return GenderScorer.of(gaussians, self.scorer_model)
        return self.scorer_model.scorer(gaussians) if self.scorer_model else gaussians

    @cached_property
    def speaker_independent(self) -> AcousticModel:
        """The HMMs for frames that no speaker's fMLLR transform has moved."""
        return GaussianScorer(self.acoustic, self.unadapted).speaker_independent

    def system(self, lexicon: PathLike | Lexicon | None = None) -> System:
        """The model as searches take it, with the entries of `lexicon` in place of its own."""
        words = self.lexicon
        if lexicon is not None:
            words = extended_lexicon(words, lexicon, self.acoustic.inventory)
        elif "imported_from" in self.history.recipe and not len(self.lexicon):
            raise SenoneError("the model was imported without words; give --lexicon")
        return System(
            self.front_end,
            self.scorer,
            words,
            self.weights,
            self.pauses,
            self.outputs,
            self.calibration,
        )

    def check(self) -> None:
        """Refuse parts that do not fit together, or that hold a NaN."""
        if self.front_end.rate is None:
            raise SenoneError("the front end has no sampling rate")
        self.acoustic.check(self.front_end.dimensions)
        if self.unadapted is not None:
            self.acoustic.with_mixtures(self.unadapted).check(self.front_end.dimensions)
        if self.scorer_model is not None:
            self.scorer_model.check(self.acoustic, self.front_end.dimensions)
        if self.boundaries is not None:
            self.boundaries.check(len(self.acoustic.inventory))

    @cached_property
    def _recogniser(self) -> "Recogniser":
        return self.recogniser()


@cache
def _english() -> Model:
    return Model.load(Path(__file__).with_name("english.senone"))


@cache
def universal_model() -> Model:
    """The built-in model of broad phones. It reads any word by the usual values of its letters."""
    model = Model.load(Path(__file__).parents[1] / "universal/universal.senone")
    return replace(model, lexicon=load_lexicon().with_mapping(LetterToSound()))


def _universal_parts() -> tuple[System, AcousticModel]:
    return universal_model().system(), universal_model().speaker_independent


JUDGE = AcousticJudge(_universal_parts)
"""What hears the tiers of a corpus as it is read."""
