"""The perplexity of a language model of words or of subwords."""

from collections.abc import Iterable, Sequence

from senone.lm.joins import has_pieces
from senone.lm.protocol import LanguageModel
from senone.lm.text_scores import Perplexity, from_log_prob, score_text


def perplexity(
    model: LanguageModel, sentences: Iterable[Sequence[str]], *, focus: bool = True
) -> Perplexity:
    """The perplexity of `model` on `sentences`, each a sequence of words.

    With `focus`, a model that can follow a topic is told the earlier sentences of each document.
    An empty sentence ends a document. For a model of word pieces the result is a
    `PiecePerplexity`, and is for each word all the same.
    """
    if has_pieces(model.words):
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
