"""The perplexity of a language model of words or of subwords."""

from collections.abc import Iterable, Sequence

from senone.lm.protocol import LanguageModel
from senone.lm.subword_marks import has_subwords
from senone.lm.text_scores import Perplexity, from_log_prob, score_text


def perplexity(
    model: LanguageModel, sentences: Iterable[Sequence[str]], *, focus: bool = True
) -> Perplexity:
    """The perplexity of a language model on a text.

    Parameters
    ----------
    sentences
        Each is a sequence of words. An empty one ends a document.
    focus
        Adapt a topic model to the earlier sentences of each document.

    Returns
    -------
    Perplexity
        By word, also for a model of subwords, which gives a `SubwordPerplexity`.

    Examples
    --------
    >>> from senone.lm import estimate
    >>> lm = estimate([["a", "b"], ["b", "b"]], order=2)
    >>> perplexity(lm, [["a", "b", "c"]]).unknown_words
    1
    """
    if has_subwords(model.words):
        from senone.lm.pieces.scoring import word_perplexity

        return word_perplexity(model, sentences, focus=focus)
    log_probs, known, count = score_text(model, sentences, focus=focus)
    scored = model.unknown is not None or known.all()
    return Perplexity(
        sentences=count,
        words=len(known) - count,
        unknown_words=int((~known).sum()),
        perplexity=from_log_prob(log_probs.mean()) if scored else None,
        perplexity_without_unknown=from_log_prob(log_probs[known].mean()),
    )
