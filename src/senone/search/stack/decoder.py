"""A stack decoder, with one stack for each end time, and exact contexts across words.

At each frame, the searches that started from earlier stacks report the words that they have
matched. One call of the LM scores each after each hypothesis that it extends. Extensions with the
same last word and LM state are merged, and the best form this frame's stack, from which a new
search starts. Nothing is approximated: without pruning it finds the prefix-tree decoder's path.
"""

from collections.abc import Callable

import numpy as np

from senone.lm.protocol import NO_SYMBOL, LanguageModel, match_words
from senone.runtime.arrays import Floats, Ints, Records, offsets_of
from senone.search.decoding import Beams, SearchSpace
from senone.search.decoding.acoustic_look_ahead import with_look_ahead
from senone.search.decoding.lm_look_ahead import new_caches
from senone.search.decoding.prefix_tree import PAUSING
from senone.search.decoding.traces import to_lattice
from senone.search.lattice import Lattice
from senone.search.stack import matching
from senone.search.stack.hypotheses import as_traces
from senone.search.stack.matching import CROSSING, FULL, MATCH, NOT_YET, TOKEN, Tree
from senone.search.stack.stacks import Stacks
from senone.search.weights import Weights
from senone.search.word_table import PAUSE_WORD, WordTable

_FIRST_CAPACITY = 1 << 14
# Limits, for each token that the prefix-tree decoder may keep. Paths that entered a word at
# different times do not merge here, so there are more of them.
_TOKENS, _MATCHES = 4, 0.125
_SLACK = 1.1  # of the beam that follows a crowded frame


def variant_symbols(table: WordTable, lm: LanguageModel) -> Ints:
    """The symbol of `lm` for each variant of `table`."""
    symbols = match_words(lm, table.labels)
    symbols[symbols == NO_SYMBOL] = NO_SYMBOL if lm.unknown is None else lm.unknown
    return symbols[table.variant_words]


class StackDecoder:
    """One thread's search: `advance` over scores, then `finish`, which readies it for more."""

    def __init__(
        self, space: SearchSpace, lm: LanguageModel, symbols: Ints, weights: Weights, beams: Beams
    ) -> None:
        """The bigrams of `space` guide the acoustic search. `symbols` are `variant_symbols`."""
        self._space, self._symbols = space, symbols
        self._lm, self._weights, self._beams = lm, weights, beams
        arrays, scale = self._space.arrays, np.float32(max(weights.lm, 1e-30))
        # A group has only its last word in common, so no longer history can guide it.
        contexts = arrays.lm.targets[arrays.word_symbols]
        contexts[PAUSE_WORD] = arrays.lm.start
        self._lm_aheads = scale * arrays.lm_table.any_word[contexts]
        pauses = scale * arrays.pause_log_probs
        self._tree = Tree(arrays.network, arrays.lm_table, new_caches()[0], contexts, scale, pauses)
        self._slots = np.zeros(len(arrays.network.first_arcs), np.uint32)
        self.was_complete = True
        """Whether the last utterance ended between words, and where the model lets it end."""
        self._size = _FIRST_CAPACITY // 2
        self._grow()
        self._restart()

    def advance(self, scores: Floats, durations: Ints | None = None) -> None:
        """Take the next frames, as `Decoder.advance` does."""
        if len(scores):
            durations = np.ones(len(scores), np.int64) if durations is None else durations
            self._durations += durations.tolist()
            plain, aheads, bests = with_look_ahead(self._space.monophones, scores, durations)
            self._best_scores.append(bests)
            for row, am_ahead in zip(plain, aheads, strict=True):
                self._take(row, am_ahead)

    def finish(self, seconds: Callable[[Ints], Floats]) -> Lattice:
        """End the utterance. `seconds` gives the times of the boundaries before frames."""
        tokens, frame = self._crossed(), self._frame
        crossings = self._crossings[tokens["crossing"]]
        ends_word = (crossings["frame"] == frame) & (crossings["kind"] == PAUSING)
        if (done := ends_word | (crossings["pause_frame"] == frame)).any():
            tokens, crossings = tokens[done], crossings[done]
        else:
            tokens, crossings = self._cut_short(tokens[[tokens["estimate"].argmax()]])
        hypotheses, can_end = self._stacks.ended(tokens, crossings, frame)
        self.was_complete = can_end and bool(done.any())
        traces = as_traces(hypotheses, self._space.arrays.pause_log_probs)
        table, starts = self._space.table, offsets_of(self._durations)
        lattice = to_lattice(
            traces, table, self._weights, lambda at: seconds(starts[at]), self._best_scores
        )
        self._restart()
        return lattice

    def _restart(self) -> None:
        table, lm_ahead = self._space.table, self._lm_aheads[PAUSE_WORD]
        self._stacks = Stacks(self._lm, self._symbols, table, self._weights, self._beams)
        self._tokens = np.array(
            [(0, 0, lm_ahead, self._tree.network.start, 0, PAUSE_WORD, 0)], TOKEN
        )
        self._crossings, self._used = np.zeros(self._size, CROSSING), 1
        self._crossings[0] = (0.0, 0.0, NOT_YET, NOT_YET, 0)
        self._best_scores: list[Floats] = []
        self._durations: list[int] = []
        self._frame, self._threshold, self._beam = 0, -np.inf, self._beams.states

    def _take(self, scores: Floats, am_ahead: Floats) -> None:
        if self._stacks.is_full:
            self._tokens["group"] = self._stacks.tidy(self._tokens["group"])
        tokens = self._crossed()
        floor = matching.best_estimate(self._tree, tokens, am_ahead) - self._beam
        if len(matches := self._best_matches(tokens, am_ahead, floor)):
            new = self._stacks.push(matches, self._crossings, self._lm_aheads, self._frame, floor)
            tokens = self._with_more(tokens, new)
        arguments = (self._tree, tokens, scores, am_ahead, floor, self._slots)
        while (count := matching.take_frame(*arguments, self._stepped)) == FULL:
            self._grow()
        self._tokens, self._frame = self._stepped[:count], self._frame + 1
        self._prune()

    def _crossed(self) -> Records:
        """The living tokens, and those that they put on boundaries."""
        while True:
            arguments = (self._tree, self._tokens, self._frame, self._threshold, self._sources)
            count, used = matching.cross_boundaries(*arguments, self._crossings, self._used)
            if count != FULL:
                self._used = used
                return self._sources[:count]
            if used + self._tree.network.most_exits < len(self._crossings):
                self._grow()
                continue
            before = self._used
            kept, numbers = np.unique(np.append(0, self._tokens["crossing"]), return_inverse=True)
            self._tokens["crossing"], self._used = numbers[1:], len(kept)
            size = 2 * (len(kept) + used - before + self._tree.network.most_exits) + self._size
            self._crossings = np.resize(self._crossings[kept], size)

    def _best_matches(self, tokens: Records, am_ahead: Floats, floor: float) -> Records:
        """The acoustically best words to come next. Only these go to the language model."""
        arguments = (self._tree.network, tokens, am_ahead, floor)
        while (count := matching.list_matches(*arguments, self._matches)) == FULL:
            self._grow()
        matches, most = self._matches[:count], int(_MATCHES * self._beams.most_tokens) + 1
        if count <= most:
            return matches
        return matches.take(np.argpartition(-matches["estimate"], most)[:most])

    def _with_more(self, tokens: Records, new: Records) -> Records:
        count = len(tokens) + len(new)
        if count > len(self._sources) or tokens.base is not self._sources:
            return np.concatenate([tokens, new])
        self._sources[len(tokens) : count] = new
        return self._sources[:count]

    def _prune(self) -> None:
        estimates, most = self._tokens["estimate"], _TOKENS * self._beams.most_tokens
        best, self._beam = estimates.max(), self._beams.states
        self._threshold = best - self._beam
        if len(estimates) > most:
            self._threshold = max(self._threshold, np.partition(estimates, -most)[-most])
            self._beam = min(self._beam, max(_SLACK * (best - self._threshold), 1.0))

    def _cut_short(self, token: Records) -> tuple[Records, Records]:
        """The recording stops inside a word. What follows the last whole one counts as a pause."""
        crossing = self._crossings[token["crossing"]]
        self._stacks.close_word(token, crossing)
        now = (token["score"], self._frame)
        if token["group"][0] and crossing["frame"][0] == NOT_YET:
            crossing["score"], crossing["frame"], crossing["kind"] = *now, PAUSING
        else:
            crossing["pause_score"], crossing["pause_frame"] = now
        return token, crossing

    def _grow(self) -> None:
        """Arrays in use stay as they are; later results go to larger ones."""
        self._size *= 2
        self._sources, self._stepped = np.empty(self._size, TOKEN), np.empty(self._size, TOKEN)
        self._matches = np.empty(self._size, MATCH)
