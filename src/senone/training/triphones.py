"""The stage that ties units in context."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from senone.acoustic import AcousticModel, class_moments
from senone.acoustic.estimation import single_gaussians
from senone.acoustic.inventory import FIRST_PHONE, GENDER, STRESS
from senone.acoustic.question_files import read_questions
from senone.acoustic.tying import Tying, tie
from senone.corpus import Utterance
from senone.lexicon import Lexicon
from senone.lexicon.pronunciation import stress_of
from senone.runtime.errors import SenoneError
from senone.runtime.settings import check_range
from senone.training.genders import check_genders, with_genders
from senone.training.schedule import HOUR, MOST_PASSES, Estimation, check_schedule
from senone.training.state import State

_GAIN = 13.0  # the log likelihood that a split must gain for each dimension
_MOST_SENONES = 60_000


@dataclass(frozen=True)
class Triphones(Estimation, Tying):
    """Tie units in context, by default cross-word triphones by trees, and grow new mixtures."""

    senones: int | None = None
    """At most. Without this or `least_gain`, trees grow while a split is worth its parameters."""
    gaussians: int | None = None
    """If this is not given, it follows the amount of speech."""
    size: float = 1.0
    """Scales the two numbers where they are not given."""
    passes: int = 12
    realign_every: int = 5
    hours: float | None = None

    def __post_init__(self) -> None:
        Estimation.__post_init__(self)
        Tying.__post_init__(self)
        check_schedule(self.passes, self.gaussians, self.hours)
        check_range("senones", self.senones, 1, _MOST_SENONES)
        check_range("size", self.size, 0.01, 100)
        check_range("realign_every", self.realign_every, 1, MOST_PASSES)
        if self.tying == "untied" and (self.senones or self.least_gain is not None):
            raise SenoneError("untied contexts take no senones or least_gain; set least_frames")

    def check_inputs(self, utterances: Sequence[Utterance], lexicon: Lexicon) -> None:
        """Refuse, before any work, questions that cannot be read or answered."""
        for path in self.files:
            read_questions(path)
        if GENDER in self.columns:
            check_genders(utterances)
        if STRESS in self.columns and all(stress_of(phone) is None for phone in lexicon.phones):
            raise SenoneError(
                'the tag "stress" needs a lexicon whose vowels have stress digits, as in CMUdict'
            )

    def run(self, state: State) -> State:
        state = state.using(self).realigned_on(state.subset(self.hours and self.hours * HOUR))
        hours = len(state.aligned.paths.rows) * state.front_end.hop / HOUR
        gaussians = self.gaussians or round(5500 * self.size * hours**0.7)
        state = with_genders(state) if GENDER in self.columns else state
        state = _tied(state, self, *self._limits(state, hours))
        for done, size in enumerate(self.growth(state.acoustic.mixtures, gaussians, self.passes)):
            if done and done % self.realign_every == 0:
                state = state.realigned()
            state = state.reestimated(size)
        return state

    def _limits(self, state: State, hours: float) -> tuple[int, float]:
        """The most senones, and the least gain of a split."""
        if self.senones or self.least_gain is not None:
            return self.senones or _MOST_SENONES, self.least_gain or 0.0
        states = np.median(state.acoustic.inventory.state_counts[FIRST_PHONE:])
        dimensions = state.frames.values.shape[1] * (float(states) if self.whole_hmms else 1)
        return round(100 + 1000 * self.size**0.5 * hours**0.42), _GAIN * dimensions / self.size**0.5


def _tied(state: State, tying: Tying, senones: int, least_gain: float) -> State:
    """A new tree with a Gaussian for each leaf. The alignment stays, under its new senones."""
    graph, old = state.graph, state.acoustic
    by_context = state.aligned.by_class(graph.state_contexts, len(graph.contexts))
    seen = np.flatnonzero(np.diff(by_context.offsets))
    by_context = replace(by_context, offsets=np.append(by_context.offsets[seen], len(by_context)))
    moments = class_moments(state.frames.values, by_context)
    tree = tie(old.inventory, graph.contexts[seen], moments, tying, senones, least_gain)

    leaves = tree.senones(graph.contexts)
    totals = np.zeros((tree.senone_count, moments.shape[1]))
    np.add.at(totals, leaves[seen], moments)
    blank = np.zeros((tree.senone_count, old.transitions.shape[1]), np.float32)
    model = AcousticModel(old.inventory, tree, single_gaussians(totals), blank)
    aligned = state.aligned.under(model, leaves[graph.state_contexts])
    return replace(state, acoustic=replace(model, transitions=aligned.transitions), aligned=aligned)
