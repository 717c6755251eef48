"""Front ends in HTK's terms: the qualifiers of a parameter kind as steps, and back."""

from dataclasses import replace
from itertools import product

from senone.corpus.parameter_files import Kind, write_parameters
from senone.features.front_end import FrontEnd
from senone.features.normalise import Normalise
from senone.features.source import Step
from senone.features.steps import Branches, Deltas, Select
from senone.features.stored import static_kind
from senone.runtime.arrays import Floats
from senone.runtime.files import PathLike

USER = Kind("USER")


def steps_for(kind: Kind, statics: int, window: int = 2) -> tuple[Step, ...]:
    """What HTK does to the `statics` numbers of an analysis, for the qualifiers of `kind`."""
    steps: list[Step] = []
    last = statics - 1
    if "Z" in kind:
        mean = Normalise("utterance", least_frames=0, pauses=True)
        steps.append(Branches(((Select(0, last), mean), (Select(last),))) if "E" in kind else mean)
    if kind.order:
        steps.append(Deltas(kind.order, window))
    if "N" in kind:
        steps.append(Branches(((Select(0, last),), (Select(statics),))))
    return tuple(steps)


def delta_window(front_end: FrontEnd) -> int:
    """HTK's DELTAWINDOW."""
    return next((step.window for step in front_end.steps if isinstance(step, Deltas)), 2)


def kind_of(front_end: FrontEnd) -> Kind:
    """The kind under which HTK computes the same vectors, or else USER."""
    if static := static_kind(front_end.analysis):
        for options in product(("", "Z"), ("", "D", "DA", "DAT"), ("", "N")):
            kind = static.changed("".join(options))
            steps = steps_for(kind, front_end.analysis.dimensions, delta_window(front_end))
            if steps == front_end.steps:
                return kind
    return USER


def as_stored(front_end: FrontEnd) -> FrontEnd:
    """The front end whose vectors go into a file. HTK applies _N only as it reads one."""
    has_n = "N" in kind_of(front_end)
    return replace(front_end, steps=front_end.steps[:-1]) if has_n else front_end


def write_htk_features(
    path: PathLike, values: Floats, front_end: FrontEnd, *, compress: bool = False
) -> None:
    """Write an utterance's (frames, dimensions) under the kind and the hop of `front_end`."""
    kind = kind_of(front_end).changed("CK" if compress else "K")
    write_parameters(path, values, front_end.analysis.hop, kind)
