"""The final decoding pass, by the stack decoder."""

from collections.abc import Iterator

from senone.features import Frames
from senone.recognition.rescoring import Topics
from senone.recognition.search import Search
from senone.runtime.arrays import Ints
from senone.search.lattice import Lattice
from senone.search.stack import StackDecoder, variant_symbols
from senone.segmentation import FrameSegments


class StackSearch(Search):
    """`lm` is asked at every frame, so one thread takes the segments in turn."""

    def lattices(
        self, frames: Frames, segments: FrameSegments, speakers: Ints
    ) -> Iterator[Lattice]:
        assert self.lm is not None
        scored, topics = self.scored(frames), Topics()
        symbols = variant_symbols(self.space.table, self.lm)
        for n, start in enumerate(segments.starts):
            speaker = speakers[segments.utterances[n]]
            space, lm = self.space_for(scored[n].scorer), topics.adapted(self.lm, speaker)
            for beams in self.beams_to_try(stack=True):
                decoder = StackDecoder(space, lm, symbols, self.weights, beams)
                lattice = self.decode(decoder, scored[n].chunks(), start)
                if decoder.was_complete:
                    break
            yield topics.note(speaker, lattice)
