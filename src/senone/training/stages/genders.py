"""Gender-dependent models, by MAP adaptation of the gender-independent senones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from senone.acoustic import ContextTree, Statistics, accumulate
from senone.acoustic.inventory import GENDER, GENDERS
from senone.acoustic.tree import LEAF
from senone.corpus import Utterance
from senone.lexicon import Lexicon
from senone.runtime.arrays import Ints
from senone.runtime.errors import SenoneError
from senone.runtime.progress import log
from senone.runtime.settings import Between, Checked, saved_as
from senone.scorers.genders import likeliest_genders
from senone.training.estimation import Passes
from senone.training.shards import OpenShard
from senone.training.stage import Changes, Stage
from senone.training.state import State
from senone.transforms import map_adapt

_MAP_PRIOR_COUNT = 15.0


@saved_as("genders", Stage)
@dataclass(frozen=True)
class Genders(Checked, Stage):
    """Copy each senone for women and for men, and move each copy to their speech by MAP.

    The corpus needs a file `spk2gender`, with lines such as `ann f`. Recognition never reads it:
    each speaker gets the senones under which their speech is more likely.
    """

    passes: Passes = 2
    """Passes of MAP adaptation."""
    prior_frames: Annotated[float, Between(0, 1e6)] = _MAP_PRIOR_COUNT
    """The common Gaussian counts as this many frames. With 0, only the gender's frames count."""

    def declare_changes(self) -> Changes:
        return Changes.SENONES | Changes.GAUSSIANS

    def check_corpus(self, utterances: Sequence[Utterance], lexicon: Lexicon) -> None:
        check_genders(utterances)

    def run(self, state: State) -> State:
        state = _divided(with_genders(state.realigned_on(state.data.usable)))
        common = state.acoustic.mixtures
        for done in range(self.passes):
            state = state.realigned() if done else state
            statistics = (sums := state.accumulate(state.acoustic.mixtures)).statistics
            likelihood = sums.per_frame(statistics.log_likelihood)
            log.info(f"{state.record.stage}: log likelihood {likelihood:.3f} a frame")
            mixtures = map_adapt(common, statistics, self.prior_frames, weights=True)
            state = state.with_mixtures(mixtures, likelihood)
        return state


def check_genders(utterances: Sequence[Utterance]) -> None:
    """Refuse a corpus that does not name speakers of both genders."""
    if len(known := {utterance.gender for utterance in utterances} - {None}) < len(GENDERS):
        given = f"only speakers marked {known.pop()}" if known else "no speaker's gender"
        raise SenoneError(
            f"the recipe depends on gender, but the corpus gives {given}. Put a file `spk2gender` "
            f"in it, with a line for each speaker, such as `{utterances[0].speaker} f` or `... m`"
        )


def with_genders(state: State) -> State:
    """With genders in the contexts of the graph. Those not given are chosen by likelihood."""
    if state.data.transcripts.genders is not None:
        return state
    known = np.array([utterance.gender is not None for utterance in state.data.utterances])
    genders = np.array(
        [GENDERS.index(utterance.gender or GENDERS[0]) for utterance in state.data.utterances]
    )
    if not known.all():
        trial = _divided(_tagged(state, genders))
        mixtures = trial.acoustic.mixtures

        def of_known(shard: OpenShard) -> Statistics:
            speech, is_known = shard.aligned.speech, known[shard.utterances]
            speech = speech.where(is_known.repeat(shard.analysed.lengths)[speech.rows])
            return accumulate(mixtures.scorer, shard.bfloat16.values, speech)

        moved = map_adapt(mixtures, trial.data.total(of_known), _MAP_PRIOR_COUNT)
        model = trial.acoustic.with_mixtures(moved)
        genders = np.where(known, genders, likeliest_genders(model, state.data.frames))
        speakers = sorted(
            {utterance.speaker for utterance in state.data.utterances if utterance.gender is None}
        )
        log.warning(
            f"{len(speakers):,} speakers have no gender in the corpus, and join those whom they "
            f"sound most like: {', '.join(speakers[:8])}"
        )
    return _tagged(state, genders)


def _tagged(state: State, genders: Ints) -> State:
    data = replace(state.data, transcripts=replace(state.data.transcripts, genders=genders))
    data = data.with_graphs(lambda shard: shard.graph.with_genders(genders[shard.utterances]))
    return replace(state, data=data)


def _divided(state: State) -> State:
    """With a copy, for the second gender, of each senone of speech that both genders use."""
    model = state.acoustic
    shared = np.flatnonzero(model.speech_senones)
    for gender in range(len(GENDERS)):
        shared = np.intersect1d(shared, model.tree.given(GENDER, gender).pruned()[1])
    tree, originals = (
        _asking(model.tree, shared),
        np.append(np.arange(len(model.transitions)), shared),
    )
    mixtures, transitions = model.mixtures.select(originals), model.transitions[originals]
    model = replace(model, tree=tree, mixtures=mixtures, transitions=transitions)
    return state.relabelled(model, keep_transitions=True)


def _asking(tree: ContextTree, senones: Ints) -> ContextTree:
    """With the question of gender at each leaf of `senones`; "yes" leads to new senones."""
    questions, children = tree.questions.copy(), tree.children.copy()
    leaves = np.flatnonzero((questions == LEAF) & np.isin(children, senones))
    copies = tree.senone_count + np.searchsorted(senones, children[leaves])
    below = np.column_stack([children[leaves], copies]).ravel()
    questions[leaves] = len(tree.columns)
    children[leaves] = len(questions) + 2 * np.arange(len(leaves))
    return replace(
        tree,
        questions=np.append(questions, np.full(len(below), LEAF)),
        children=np.append(children, below),
        columns=np.append(tree.columns, GENDER),
        members=np.vstack([tree.members, np.arange(tree.members.shape[1]) == 1]),
        names=tree.names and (*tree.names, ""),
    )
