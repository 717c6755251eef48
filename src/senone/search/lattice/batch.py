"""Pruning, rescoring and decoding saved lattices, a file at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from senone.corpus import is_corpus, normalise, read_transcripts, split_words
from senone.corpus.names import as_id
from senone.labels import Alignment, read_hypotheses
from senone.lm import LanguageModel, NgramModel, load_lm
from senone.runtime.errors import Problem, SenoneError
from senone.runtime.files import PathLike
from senone.runtime.guard import declare_inputs, guarding_inputs
from senone.runtime.progress import progress
from senone.search.lattice import paths, sentences
from senone.search.lattice.confidence import calibrated, confident_words
from senone.search.lattice.folders import LatticeFolder, lattice_files
from senone.search.lattice.joining import whole_words
from senone.search.lattice.lattice import Lattice
from senone.search.lattice.oracle import oracle_errors
from senone.search.lattice.rescoring import MOST_HISTORIES, rescore
from senone.search.lattice.risk import with_confidences
from senone.search.lattice.slf import read_named_slf
from senone.search.weights import Weights


@dataclass
class DecodedLattices:
    """What `decode_lattices` gives."""

    hypotheses: dict[str, list[Alignment]] = field(default_factory=dict)
    """By utterance id, sorted: one each, or the N best."""
    problems: list[Problem] = field(default_factory=list)
    oracle_errors: int = 0
    """The fewest that any paths make in the `reference_words`."""
    reference_words: int = 0


@guarding_inputs()
def decode_lattices(
    source: PathLike,
    *,
    lm: PathLike | LanguageModel | None = None,
    lm_weight: float | None = None,
    word_penalty: float | None = None,
    beam: float | None = None,
    nbest: int | None = None,
    best_path: bool = False,
    lattices: PathLike | None = None,
    oracle: PathLike | None = None,
    overwrite: bool = False,
) -> DecodedLattices:
    """Prune, rescore and decode lattices, as `senone lattice` does.

    Parameters
    ----------
    source
        An SLF file, or a folder of them.
    lm, lm_weight, word_penalty
        In place of those of each lattice.
    beam
        First drop what scores this far below the best path.
    nbest, best_path
        Give so many word sequences, or the best path. By default, the words of minimum Bayes risk.
    lattices, overwrite
        A folder for the resulting lattices, and whether they may replace earlier ones.
    oracle
        A corpus or file of references, against which oracle errors are counted.

    Examples
    --------
    >>> transcript = model.recogniser(lattices=True).transcribe("talk.wav")
    >>> LatticeFolder("saved").write(transcript.id, transcript.lattice)
    >>> list(decode_lattices("saved", word_penalty=-5).hypotheses)
    ['talk']
    """
    Weights(lm_weight or 0.0, word_penalty or 0.0)  # refuses infinity and NaN before the work
    files = lattice_files(source) if Path(source).is_dir() else [Path(source)]
    if not files:
        raise SenoneError(f"{source} has no .slf or .lat files; `transcribe --lattices` makes them")
    declare_inputs(*files)
    folder = LatticeFolder(lattices, overwrite=overwrite) if lattices else None
    references, model = _references(oracle) if oracle else {}, load_lm(lm) if lm else None
    result = DecodedLattices()
    with progress("Decoding lattices", len(files)) as advance:
        for file in files:
            advance(1)
            try:
                name, lattice = read_named_slf(file)
                if (id := as_id(name)) in result.hypotheses:
                    raise SenoneError(f"another file has the id {id}; change its UTTERANCE=")
                lattice = _revised(lattice, lm_weight, word_penalty, beam, model)
                result.hypotheses[id] = list(_decoded(id, lattice, nbest, best_path))
                words = whole_words(lattice) if id in references else lattice
            except SenoneError as error:
                reason = str(error).removeprefix(str(file)).lstrip(",: ")
                result.problems.append(Problem(str(file), reason))
                continue
            if folder:
                folder.write(name, lattice)
            if id in references:
                known = set(map(normalise, words.used_words().values()))
                reference = split_words(references[id], known)
                result.oracle_errors += oracle_errors(words, reference)
                result.reference_words += len(reference)
            elif oracle:
                result.problems.append(Problem(id, f"not in {oracle}, so not in the oracle WER"))
    if not result.hypotheses:
        raise SenoneError("\n  ".join(map(str, result.problems)))
    result.hypotheses = dict(sorted(result.hypotheses.items()))
    return result


def _revised(
    lattice: Lattice,
    lm_weight: float | None,
    penalty: float | None,
    beam: float | None,
    model: LanguageModel | None,
) -> Lattice:
    lm_weight = lattice.weights.lm if lm_weight is None else lm_weight
    penalty = lattice.weights.penalty if penalty is None else penalty
    lattice = lattice.with_weights(Weights(lm_weight, penalty))
    if beam is not None:
        lattice = paths.prune(lattice, beam)
    if model is None:
        return lattice
    return rescore(lattice, model, None if isinstance(model, NgramModel) else MOST_HISTORIES)


def _decoded(id: str, lattice: Lattice, nbest: int | None, best_path: bool) -> Iterator[Alignment]:
    if nbest:
        ranked = enumerate(sentences.nbest(whole_words(lattice), nbest), 1)
        hypotheses = {f"{id}-{rank}": hypothesis for rank, hypothesis in ranked}
    elif best_path:
        words = whole_words(lattice)
        hypotheses = {id: calibrated(with_confidences(words, paths.best_path(words)), words)}
    else:
        hypotheses = {id: confident_words(lattice)}
    start, end = lattice.times[[0, -1]].tolist()
    for name, hypothesis in hypotheses.items():
        yield Alignment(name, hypothesis.words, start, end, name, score=hypothesis.score)


def _references(path: PathLike) -> dict[str, str]:
    if is_corpus(path):
        return {u.id: u.text or "" for u in read_transcripts(path).utterances}
    return read_hypotheses(path)
