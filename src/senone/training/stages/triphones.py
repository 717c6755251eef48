"""Triphone training: decision-tree state tying, then mixture splitting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np

from senone.acoustic import AcousticModel, class_moments
from senone.acoustic.estimation import add_rows, pooled, single_gaussians
from senone.acoustic.inventory import FIRST_PHONE
from senone.acoustic.question_files import read_questions
from senone.acoustic.tying import Tying, tie
from senone.corpus import Utterance
from senone.lexicon import Lexicon
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.settings import Between, saved_as
from senone.training.data import HOUR
from senone.training.estimation import GAUSSIANS, Estimation, Hours, Passes
from senone.training.shards import OpenShard
from senone.training.stage import Changes, Inputs, Stage, Step, Stepwise
from senone.training.stages.context_tags import check_tags, with_tags
from senone.training.state import State

_GAIN = 13.0  # the log likelihood that a split must gain for each dimension
_MOST_SENONES = 60_000


@saved_as("triphones", Stage)
@dataclass(frozen=True)
class Triphones(Estimation, Tying, Stepwise):
    """Tie units in context, by default cross-word triphones by trees, and grow new mixtures."""

    senones: Annotated[int | None, Between(1, _MOST_SENONES)] = None
    """The most senones (leaves). Without this or `least_gain`, trees grow while a split is worth
    its parameters."""
    gaussians: Annotated[int | None, GAUSSIANS] = None
    """The total. By default it follows the amount of speech."""
    size: Annotated[float, Between(0.01, 100)] = 1.0
    """Scales the default numbers of senones and Gaussians."""
    passes: Passes = 12
    """Passes of EM."""
    realign_every: Passes = 5
    """Passes between two alignments."""
    hours: Hours = None
    """Train on at most this much speech, the short utterances first."""

    def __post_init__(self) -> None:
        Estimation.__post_init__(self)
        Tying.__post_init__(self)
        if self.tying == "untied" and (self.senones or self.least_gain is not None):
            raise SenoneError("untied contexts take no senones or least_gain; set least_frames")

    def declare_changes(self) -> Changes:
        return Changes.SENONES | Changes.GAUSSIANS

    def declare_inputs(self) -> Inputs:
        return Inputs(files=self.files)

    def check_corpus(self, utterances: Sequence[Utterance], lexicon: Lexicon) -> None:
        for path in self.files:
            read_questions(path)
        check_tags(self.columns, utterances, lexicon)

    def split_into_steps(self) -> list[Step]:
        return [self._align, self._tie, *(partial(self._pass, done) for done in range(self.passes))]

    def _align(self, state: State) -> State:
        return state.using(self).realigned_on(state.data.subset(self.hours))

    def _tie(self, state: State) -> State:
        data = state.data
        hours = (
            int(data.analysed.lengths[data.aligned_utterances].sum()) * data.front_end.hop / HOUR
        )
        gaussians = self.gaussians or round(5500 * self.size * hours**0.7)
        state = _tied(with_tags(state, self.columns), self, *self._limits(state, hours))
        return state.growing(gaussians, self.passes)

    def _pass(self, done: int, state: State) -> State:
        if done and done % self.realign_every == 0:
            state = state.realigned()
        return state.reestimated(state.estimator.growth[done])

    def _limits(self, state: State, hours: float) -> tuple[int, float]:
        """The most senones, and the least gain of a split."""
        if self.senones or self.least_gain is not None:
            return self.senones or _MOST_SENONES, self.least_gain or 0.0
        states = np.median(state.acoustic.inventory.state_counts[FIRST_PHONE:])
        dimensions = state.data.front_end.dimensions * (float(states) if self.whole_hmms else 1)
        return round(100 + 1000 * self.size**0.5 * hours**0.42), _GAIN * dimensions / self.size**0.5


def _tied(state: State, tying: Tying, senones: int, least_gain: float) -> State:
    """A new tree with a Gaussian for each leaf. The alignment stays, under its new senones."""
    old, (contexts, moments) = state.acoustic, state.data.total(_by_context, _merged)
    tree = tie(old.inventory, contexts, moments, tying, senones, least_gain)
    totals = pooled(moments, tree.senones(contexts), tree.senone_count)
    blank = np.zeros((tree.senone_count, old.transitions.shape[1]), np.float32)
    return state.relabelled(AcousticModel(old.inventory, tree, single_gaussians(totals), blank))


def _by_context(shard: OpenShard) -> tuple[Ints, Floats]:
    """The contexts that have frames, and their sums of [x, x², 1]."""
    graph = shard.graph
    by_context = shard.aligned.by_class(graph.state_contexts, len(graph.contexts))
    seen = np.flatnonzero(np.diff(by_context.offsets))
    by_context = replace(by_context, offsets=np.append(by_context.offsets[seen], len(by_context)))
    return graph.contexts[seen], class_moments(shard.bfloat16.values, by_context)


def _merged(one: tuple[Ints, Floats], other: tuple[Ints, Floats]) -> tuple[Ints, Floats]:
    contexts = np.concatenate([one[0], other[0]])
    keys = np.ravel_multi_index(tuple(contexts.T), contexts.max(0, initial=0) + 1)
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    moments = pooled(one[1], places[: len(one[0])], len(firsts))
    add_rows(moments, places[len(one[0]) :], other[1])
    return contexts[firsts], moments
