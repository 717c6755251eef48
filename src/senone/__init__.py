"""GMM-HMM speech recognition and forced alignment.

    model = senone.train("corpus/train", lexicon="lexicon.txt")
    model.transcribe("talk.wav").text

Names are imported when they are first used, so that `senone --help` loads no numerical library.
"""

from typing import TYPE_CHECKING

from senone.runtime.lazy import on_first_use

_HOMES = {
    "Alignment": "labels",
    "BoundaryScore": "evaluation",
    "Corpus": "corpus",
    "Interval": "labels",
    "Model": "model",
    "Problem": "runtime.errors",
    "Recipe": "training",
    "Recogniser": "model",
    "Results": "model",
    "Score": "evaluation",
    "SenoneError": "runtime.errors",
    "Stream": "model.streaming",
    "Transcript": "model",
    "Utterance": "corpus",
    "adapt": "training",
    "export_model": "interop",
    "import_model": "interop",
    "load": "interop",
    "read_corpus": "corpus",
    "score": "evaluation",
    "score_boundaries": "evaluation",
    "sweep": "experiments",
    "train": "training",
    "using_jobs": "runtime.parallel",
    "using_scheduler": "jobs.cluster",
}

if TYPE_CHECKING:  # To a type checker, `X as X` is an export.
    from senone.corpus import Corpus as Corpus
    from senone.corpus import Utterance as Utterance
    from senone.corpus import read_corpus as read_corpus
    from senone.evaluation import BoundaryScore as BoundaryScore
    from senone.evaluation import Score as Score
    from senone.evaluation import score as score
    from senone.evaluation import score_boundaries as score_boundaries
    from senone.experiments import sweep as sweep
    from senone.interop import export_model as export_model
    from senone.interop import import_model as import_model
    from senone.interop import load as load
    from senone.jobs.cluster import using_scheduler as using_scheduler
    from senone.labels import Alignment as Alignment
    from senone.labels import Interval as Interval
    from senone.model import Model as Model
    from senone.model import Recogniser as Recogniser
    from senone.model import Results as Results
    from senone.model import Transcript as Transcript
    from senone.model.streaming import Stream as Stream
    from senone.runtime.errors import Problem as Problem
    from senone.runtime.errors import SenoneError as SenoneError
    from senone.runtime.parallel import using_jobs as using_jobs
    from senone.training import Recipe as Recipe
    from senone.training import adapt as adapt
    from senone.training import train as train
else:  # A checker that saw `__getattr__` would take any misspelt name for one of ours.
    __all__ = [*_HOMES]
    __getattr__ = on_first_use(__name__, _HOMES)


def __dir__() -> list[str]:
    return [*_HOMES]
