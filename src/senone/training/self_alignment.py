"""Aligning a corpus in any language, with a model that is trained on the corpus itself."""

from senone.corpus.reading import CorpusLike, read_corpus
from senone.labels import Alignment
from senone.lexicon import Lexicon
from senone.recognition import Results
from senone.runtime.files import PathLike
from senone.training.trainer import train


def train_and_align(
    corpus: CorpusLike,
    *,
    lexicon: PathLike | Lexicon | None = None,
    rules: str | None = None,
    states: bool = False,
    work: PathLike | None = None,
) -> Results[Alignment]:
    """Train on a corpus by the recipe `align`, and align it, as `senone align --train` does.

    The parameters are those of `train` and of `Model.align_corpus`.

    Examples
    --------
    >>> alignments = train_and_align("recordings", lexicon="lexicon.txt")
    >>> all(alignment.words for alignment in alignments)
    True
    """
    corpus = read_corpus(corpus, need_text=True)
    model = train(corpus, lexicon=lexicon, rules=rules, recipe="align", work=work)
    return model.align_corpus(corpus, states=states, work=work)
