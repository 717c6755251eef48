"""Reading corpora as the commands do: with the model for all languages to judge their tiers."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

from senone.corpus import annotating, reading
from senone.corpus.utterance import Fit, Utterance
from senone.runtime.arrays import Bools, Seconds

Function = TypeVar("Function", bound=Callable[..., Any])


class _LazyJudge:
    """Most corpora need no judge, and its imports are slow."""

    def fit_of(self, utterances: Sequence[Utterance]) -> Fit:
        from senone.model.model import JUDGE

        return JUDGE.fit_of(utterances)

    def speech_in(self, utterance: Utterance, step: Seconds) -> Bools:
        from senone.model.model import JUDGE

        return JUDGE.speech_in(utterance, step)


def _with_judge(function: Function) -> Function:
    @wraps(function)
    def judged(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **{"judge": _LazyJudge(), **options})

    judged.__module__ = __name__  # Pickle finds a function by its module.
    return cast(Function, judged)


read_corpus = _with_judge(reading.read_corpus)
read_transcripts = _with_judge(reading.read_transcripts)
write_annotations = _with_judge(annotating.write_annotations)
