"""Shards of whole speakers: the unit of a training pass, on a thread or on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from senone.acoustic import AcousticModel
from senone.features import Frames, FrontEnd
from senone.jobs.scratch import Stored, filled, scratch_folder
from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.bfloat16 import widened
from senone.runtime.parallel import map_shards
from senone.runtime.recycling import recycled
from senone.search.graph import Graph
from senone.search.transcripts import Transcripts
from senone.training.alignment import ViterbiAlignment
from senone.training.features import Features

SHARD: Seconds = 8000.0  # on average, at most. Smaller ones would spend more on adding statistics.


@dataclass(frozen=True, eq=False)
class Shard:
    """Consecutive utterances. Its graph and its alignment count from the first of them."""

    utterances: range
    graph: Stored[Graph]
    aligned: Stored[ViterbiAlignment]


@dataclass(frozen=True, eq=False)
class OpenShard:
    """A shard as a small corpus, whose utterances, rows, states and speakers count from 0."""

    utterances: range
    first_row: int
    """In the whole corpus."""
    transforms: slice
    """Its speakers' part of a state's `speaker_transforms`."""
    analysed: Frames
    bfloat16: Frames
    """What the Gaussians model. Viterbi and the E step take it as it is."""
    graph: Graph
    aligned: ViterbiAlignment

    @cached_property
    def frames(self) -> Frames:
        """A copy of `bfloat16` in float32."""
        return self.bfloat16.with_values(widened(self.bfloat16.values))

    def local(self, utterances: Ints) -> Ints:
        """Those of some utterances of the corpus that are here, by their numbers here."""
        numbers = utterances - self.utterances.start
        return numbers[(numbers >= 0) & (numbers < len(self.utterances))]

    def state_senones(self, model: AcousticModel) -> Ints:
        """(states of the graph,): the senone of each, under the tree of `model`."""
        return model.tree.senones(self.graph.contexts)[self.graph.state_contexts]


def shard_ranges(frames: Frames) -> list[range]:
    """About equal runs of utterances. Only a speaker who said very much is in more than one."""
    total = int(frames.offsets[-1])
    count = -(-total // frames.count(SHARD))
    changes = np.flatnonzero(np.diff(frames.speakers, prepend=-1))
    cuts = {0, len(frames)}
    for row in range(1, count):
        distances = np.abs(frames.offsets - row * total / count)
        change = changes[distances[changes].argmin()]
        cuts.add(int(change if distances[change] < total / count / 3 else distances.argmin()))
    return [range(first, last) for first, last in pairwise(sorted(cuts))]


def new_shards(transcripts: Transcripts, frames: Frames, model: AcousticModel) -> tuple[Shard, ...]:
    """With their graphs, and nothing aligned."""
    ranges, folder = shard_ranges(frames), scratch_folder()

    def graph(words: Sequence[Ints]) -> Stored[Graph]:
        return Stored(replace(transcripts, rows=words, genders=None).graph(), folder)

    words = [transcripts.rows[span.start : span.stop] for span in ranges]
    graphs, nothing = map_shards(graph, words, at_once=2), Stored(ViterbiAlignment.nothing(model))
    pairs = zip(ranges, graphs, strict=True)
    return tuple(Shard(span, stored.owned(), nothing) for span, stored in pairs)


def openers(
    shards: Sequence[Shard], analysed: Frames, frames: Frames
) -> list[Callable[[], OpenShard]]:
    """For each shard a small object that opens it, here or on a worker."""
    ranges = [shard.utterances for shard in shards]
    return [
        partial(
            _open,
            shard,
            int(frames.offsets[span.start]),
            transforms,
            [version.lent(span) for version in (analysed, frames)],
        )
        for shard, span, transforms in zip(shards, ranges, _speakers(frames, ranges), strict=True)
    ]


def modelled_frames(front_end: FrontEnd, analysed: Frames, transforms: Floats | None) -> Frames:
    """In bfloat16: after the front end's steps, and the transforms of each shard's speakers."""
    ranges, steps = shard_ranges(analysed), front_end.steps
    parts = [
        (analysed.lent(span), None if transforms is None else transforms[speakers])
        for span, speakers in zip(ranges, _speakers(analysed, ranges), strict=True)
    ]

    def write(part: tuple[Callable[[], Frames], Floats | None], out: Floats) -> None:
        Features(steps, part[0]()).write(out, part[1])

    values = filled(write, parts, _lengths(analysed), front_end.dimensions, np.uint16, recycled)
    return replace(analysed, values=values)


def features_at(front_end: FrontEnd, analysed: Frames, rows: Ints) -> Floats:
    """Some rows, in rising order, after the front end's steps."""
    ranges, steps = shard_ranges(analysed), front_end.steps
    firsts = analysed.offsets[[span.start for span in ranges]]
    by_shard = np.split(rows, rows.searchsorted(firsts[1:]))
    parts = [
        (analysed.lent(span), wanted - first)
        for span, wanted, first in zip(ranges, by_shard, firsts, strict=True)
        if len(wanted)
    ]

    def write(part: tuple[Callable[[], Frames], Ints], out: Floats) -> None:
        Features(steps, part[0]()).at(part[1], out)

    return filled(write, parts, [len(wanted) for _, wanted in parts], front_end.dimensions)


def in_float32(frames: Frames) -> Frames:
    """A copy of bfloat16 frames."""
    parts, size = [frames.lent(span) for span in shard_ranges(frames)], frames.values.shape[1]
    values = filled(lambda part, out: widened(part().values, out), parts, _lengths(frames), size)
    return replace(frames, values=values)


def _lengths(frames: Frames) -> list[int]:
    return [frames.offsets[span.stop] - frames.offsets[span.start] for span in shard_ranges(frames)]


def _speakers(frames: Frames, ranges: Sequence[range]) -> list[slice]:
    counts = [np.ptp(frames.speakers[span.start : span.stop]) + 1 for span in ranges]
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *counts]).tolist())]


def _open(
    shard: Shard, first_row: int, transforms: slice, frames: Sequence[Callable[[], Frames]]
) -> OpenShard:
    analysed, bfloat16 = (lend() for lend in frames)
    stored = shard.graph.get(), shard.aligned.get()
    return OpenShard(shard.utterances, first_row, transforms, analysed, bfloat16, *stored)
