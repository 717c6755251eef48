"""The search in earnest, by the stack decoder."""

from collections.abc import Iterator
from dataclasses import dataclass

from senone.features import Frames
from senone.model.pieces import Pieces
from senone.model.searches import Focus, Search
from senone.runtime.arrays import Ints
from senone.search.lattice import Lattice
from senone.search.stack import StackDecoder


@dataclass(frozen=True)
class StackSearch(Search):
    """`lm` is asked at every frame, so one thread takes the utterances in turn."""

    symbols: Ints

    def lattices(self, frames: Frames, pieces: Pieces, speakers: Ints) -> Iterator[Lattice]:
        passes, focus = self.passes, Focus(self.lm)
        scores = passes.scores(frames, genders := passes.genders(frames))
        for n, speaker in enumerate(speakers[pieces.utterances]):
            space, lm = passes.of_gender(genders, n).space, focus.model(speaker)
            for beams in self.stack_tries:
                decoder = StackDecoder(space, lm, self.symbols, passes.weights, beams)
                lattice = passes.decode(decoder, scores(n), pieces.starts[n])
                if decoder.was_complete:
                    break
            yield focus.heard(speaker, lattice)
