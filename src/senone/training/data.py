"""The training data, and map-reduce over its shards."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Self, TypeVar

import numpy as np

from senone.acoustic import AcousticModel, Posteriors
from senone.corpus import Utterance
from senone.features import Frames, FrontEnd
from senone.jobs.derived import Derived
from senone.jobs.scratch import Stored, scratch_folder, take
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.bfloat16 import narrowed, widened
from senone.runtime.parallel import map_shards, split_evenly
from senone.search.graph import Graph
from senone.search.transcripts import Transcripts
from senone.training.alignment import ViterbiAlignment
from senone.training.shards import (
    OpenShard,
    Shard,
    features_at,
    in_float32,
    modelled_frames,
    openers,
)

Result = TypeVar("Result")

HOUR: Seconds = 3600.0
_MOST_SUMS = 128  # that come back from a cluster in one pass


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The utterances with their features, training graphs and current alignment.

    A function for `map` or `total` may run on a cluster: it must change nothing, and should not
    refer to this object or to a `State`.
    """

    utterances: tuple[Utterance, ...]
    analysed: Frames
    """Before the front end's steps."""
    front_end: FrontEnd
    _bfloat16: Derived[Frames]
    transcripts: Transcripts
    shards: tuple[Shard, ...]
    speaker_transforms: Floats | None = None
    """The fMLLR matrices of each shard's speakers, one shard after another."""
    held_out: Ints = field(default_factory=lambda: np.zeros(0, int))
    """The utterances that no pass may use until weights have been tuned on them."""

    @property
    def bfloat16(self) -> Frames:
        """What the Gaussians model: the front end's output, or each speaker's transform of it."""
        return self._bfloat16.get()

    @cached_property
    def frames(self) -> Frames:
        """A copy of `bfloat16` in float32. No pass needs it."""
        return in_float32(self.bfloat16)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "frames"}

    def unadapted(self, utterances: Ints) -> Frames:
        """Some utterances, in rising order, after the front end's steps."""
        values = features_at(self.front_end, self.analysed, self.analysed.rows(utterances))
        return self.analysed.select(utterances).with_values(values)

    @property
    def is_adapted(self) -> bool:
        """Whether speaker-adaptive training has begun."""
        return self.speaker_transforms is not None

    @property
    def sentences(self) -> list[list[str]]:
        """The words of each transcript."""
        return [self.transcripts.tokens(n) for n in range(len(self.utterances))]

    @property
    def usable(self) -> Ints:
        """The utterances that are not held out."""
        return np.setdiff1d(np.arange(len(self.utterances)), self.held_out)

    def subset(self, hours: float | None) -> Ints:
        """Usable utterances that last about so long: speakers in turn, the shortest first."""
        usable = self.usable
        if hours is None:
            return usable
        lengths, speakers = self.analysed.lengths, self.analysed.speakers
        usable = usable[np.lexsort((lengths[usable], speakers[usable]))]
        turns = np.arange(len(usable)) - np.searchsorted(speakers[usable], speakers[usable])
        usable = usable[np.argsort(turns, kind="stable")]
        count = np.searchsorted(np.cumsum(lengths[usable]), hours * HOUR / self.front_end.hop) + 1
        return np.sort(usable[:count])

    def map(self, function: Callable[[OpenShard], Result]) -> Iterator[Result]:
        """`function` of each shard."""
        return map_shards(lambda opener: function(opener()), self._openers(), at_once=2)

    def total(
        self,
        function: Callable[[OpenShard], Result],
        add: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """The sum of `function` of each shard, in an order that depends on the data alone."""
        tasks = self._openers()
        groups = split_evenly(np.ones(len(tasks)), -(-len(tasks) // _MOST_SUMS))
        sums = map_shards(
            lambda group: reduce(add, (function(opener()) for opener in group)),
            [tasks[group.start : group.stop] for group in groups],
            at_once=2,
        )
        return reduce(add, sums)

    def with_front_end(self, front_end: FrontEnd) -> Self:
        """With other features, which are not adapted."""
        features = Derived(modelled_frames, front_end, self.analysed, None)
        return replace(self, front_end=front_end, _bfloat16=features)

    def with_analysed(self, front_end: FrontEnd, values: Floats) -> Self:
        """With another analysis of the same frames."""
        analysed = self.analysed.with_values(values)
        return replace(self, analysed=analysed, speaker_transforms=None).with_front_end(front_end)

    def with_transforms(self, matrices: Floats) -> Self:
        """With `frames` under the transforms of each shard's speakers, one shard after another."""
        frames = Derived(modelled_frames, self.front_end, self.analysed, matrices)
        return replace(self, _bfloat16=frames, speaker_transforms=matrices)

    def with_frames(self, frames: Frames) -> Self:
        """With features that are at hand."""
        return replace(self, _bfloat16=Derived.of(frames.with_values(narrowed(frames.values))))

    def with_graphs(self, make: Callable[[OpenShard], Graph]) -> Self:
        """With another graph of the same states for each shard."""
        folder = scratch_folder()
        pairs = zip(self.shards, self.map(lambda shard: Stored(make(shard), folder)), strict=True)
        return replace(self, shards=tuple(replace(old, graph=new.owned()) for old, new in pairs))

    def with_alignments(
        self, align: Callable[[OpenShard], ViterbiAlignment]
    ) -> tuple[Self, Floats]:
        """With another alignment for each shard; and how often each transition is taken."""
        folder, shards, counts = scratch_folder(), [], np.zeros(1)

        def kept(shard: OpenShard) -> tuple[Stored[ViterbiAlignment], Floats | Ints]:
            aligned = align(shard)
            return Stored(aligned, folder), aligned.transition_counts()

        for shard, (aligned, shard_counts) in zip(self.shards, self.map(kept), strict=True):
            shards.append(replace(shard, aligned=aligned.owned()))
            counts = counts + shard_counts
        return replace(self, shards=tuple(shards)), counts

    def unaligned(self, model: AcousticModel) -> Self:
        """As before the first pass."""
        nothing = Stored(ViterbiAlignment.nothing(model))
        return replace(self, shards=tuple(replace(shard, aligned=nothing) for shard in self.shards))

    @property
    def aligned_utterances(self) -> Ints:
        """Those that the last pass found a path for."""
        return np.concatenate(
            [shard.aligned.get().paths.utterances + shard.utterances.start for shard in self.shards]
        )

    def sample(self, most: int, front_end: FrontEnd | None = None) -> tuple[Floats, Posteriors]:
        """About `most` aligned frames of phones, as `front_end` makes them or else as modelled."""
        # The modelled frames may not have been made yet, and need not be.
        data = self if front_end is None else replace(self, _bfloat16=Derived.of(self.analysed))
        stride = max(1, -(-data.total(lambda shard: len(shard.aligned.speech)) // most))

        def thinned(shard: OpenShard) -> Posteriors:
            speech = shard.aligned.speech
            speech = replace(speech, rows=shard.first_row + speech.rows)
            return speech.where(speech.rows % stride == 0)

        rows, speech = Posteriors.joined([*data.map(thinned)]).compacted()
        if front_end is None:
            return widened(take(self.bfloat16.values, rows)), speech
        return features_at(front_end, self.analysed, rows), speech

    def _openers(self) -> list[Callable[[], OpenShard]]:
        return openers(self.shards, self.analysed, self.bfloat16)
