"""GMM-HMM speech recognition and forced alignment.

    model = senone.train("corpus/train", lexicon="lexicon.txt")
    model.transcribe("talk.wav").text

Names are imported when they are first used, so that `senone --help` loads no numerical library.
"""

from typing import TYPE_CHECKING

from senone.runtime.lazy import on_first_use

if TYPE_CHECKING:
    from senone.corpus import read_corpus
    from senone.evaluation import score, score_boundaries
    from senone.experiments import sweep
    from senone.interop import export_model, import_model, load
    from senone.model import Model
    from senone.runtime.cluster import using_scheduler
    from senone.runtime.errors import SenoneError
    from senone.runtime.parallel import using_jobs
    from senone.training import Recipe, adapt, train

__all__ = [
    "Model",
    "Recipe",
    "SenoneError",
    "adapt",
    "export_model",
    "import_model",
    "load",
    "read_corpus",
    "score",
    "score_boundaries",
    "sweep",
    "train",
    "using_jobs",
    "using_scheduler",
]

_HOMES = {
    "Model": "model",
    "Recipe": "training",
    "SenoneError": "runtime.errors",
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
    "using_scheduler": "runtime.cluster",
}
__getattr__ = on_first_use(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
