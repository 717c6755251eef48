"""The decoder: `advance` over scores, ask for a `partial` result at any time, and `finish`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from senone.lm.automaton import step_batch
from senone.runtime.arrays import Floats, Ints, Records, Seconds, offsets_of
from senone.runtime.errors import SenoneError
from senone.search.decoding import beam_search
from senone.search.decoding.acoustic_look_ahead import with_look_ahead
from senone.search.decoding.lm_look_ahead import new_caches
from senone.search.decoding.prefix_tree import GOING_ON, PAUSING
from senone.search.decoding.space import SearchSpace
from senone.search.decoding.traces import END, START, TRACE, appended, collect, to_lattice
from senone.search.decoding.word_ends import follow_exits
from senone.search.decoding.workspace import NONE, STATUS, TOKEN, FrameArrays, Settings, Workspace
from senone.search.lattice import Lattice
from senone.search.weights import Weights
from senone.search.word_table import PAUSE_WORD

_FIRST_CAPACITY = 1 << 13  # tokens; it doubles when a frame needs more
_WIDEST = 2.0  # times the usual beam; beyond it, more tokens and arcs only cost time
_FEWEST_SHARE = 0.1  # of the most tokens; with fewer, the beam widens
_WAITING: Seconds = 0.3  # of frames that are not searched until more come, or the end
_LAST_BEAM = 2.5  # for those at the end, in times the usual, before any widening
_LAST_PAUSE, _PAUSE_FIT = 0.15, 2.0  # seconds, and the log likelihood that each frame may lose
_NO_DURATIONS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Beams:
    """The pruning beams. Widths are in log likelihood; infinity prunes nothing."""

    states: float = 170.0
    """Behind the best token of a frame."""
    words: float = 80.0
    """Behind the best word end of a frame."""
    lattice: float = 130.0
    """Behind the best path."""
    most_tokens: int = 1300
    """Kaldi's max-active. With under a tenth as many, the prefix-tree decoder widens its beam."""

    def __post_init__(self) -> None:
        if not (self.states > 0 and self.words > 0 and self.lattice >= 0 and self.most_tokens > 0):
            raise SenoneError("beams must be greater than 0")

    @classmethod
    def suiting(cls, weights: Weights, states: float | None = None) -> Self:
        """Beams in proportion to `states`: by default, what the LM weight needs."""
        if states is not None and not states > 0:
            raise SenoneError("beams must be greater than 0")
        usual = cls()
        default = usual.states * max(1.0, weights.lm / Weights().lm)
        ratio = (default if states is None else states) / usual.states
        asked = ratio * usual.states / default
        tokens = math.ceil(usual.most_tokens * min(max(asked, 0.1), _WIDEST) ** 4)
        lattice = ratio * min(1, _WIDEST / asked) * usual.lattice
        return cls(ratio * usual.states, ratio * usual.words, lattice, tokens)


class Decoder:
    """One thread's beam-search decoder. After `finish` it is ready for the next utterance."""

    _waiting: Floats
    _waiting_durations: Ints
    _durations: list[Ints]
    _best_scores: list[Floats]

    def __init__(self, space: SearchSpace, weights: Weights, beams: Beams) -> None:
        self._space, self._weights, self._beams = space, weights, beams
        self._delay, self._last_pause = round(_WAITING / space.hop), round(_LAST_PAUSE / space.hop)
        lm, penalty = map(np.float32, (weights.lm, weights.penalty))
        states, words, lattice = map(np.float32, (beams.states, beams.words, beams.lattice))
        tokens = int(_FEWEST_SHARE * beams.most_tokens), beams.most_tokens
        self._settings = Settings(lm, penalty, states, words, lattice, *tokens)
        self._work = Workspace(
            np.zeros(1, STATUS),
            FrameArrays.of_size(_FIRST_CAPACITY),
            np.empty(32 * _FIRST_CAPACITY, TRACE),
            *new_caches(),
        )
        self.restart()

    def advance(self, scores: Floats, durations: Ints | None = None) -> None:
        """Take the next frames: (frames, senones) log likelihoods, float32.

        A row may stand for a run of so many `durations`, all of which a path spends in one state.
        """
        durations = np.ones(len(scores), np.int64) if durations is None else durations
        if len(self._waiting):
            scores = np.concatenate([self._waiting, scores])
            durations = np.concatenate([self._waiting_durations, durations])
        count = _rows_before(durations, self._delay)
        self._take(scores, durations, count, self._settings)
        self._waiting, self._waiting_durations = scores[count:].copy(), durations[count:]

    @property
    def searched(self) -> int:
        """The number of rows searched. The last few of `advance` wait for their look-ahead."""
        return int(self._status["frame"])

    @property
    def paused(self) -> int:
        """For how many of the searched rows the best path has been pausing, or without a word."""
        tokens = self._tokens
        last = self._work.traces[tokens["trace"][self._status["best_token"]] if len(tokens) else 0]
        return self.searched - int(last["frame"]) if last["label"] in (PAUSING, START) else 0

    def partial(self, seconds: Callable[[Ints], Floats]) -> Lattice:
        """The lattice of the searched frames, without words that have only begun."""
        status, tokens = self._status, self._tokens
        traces = self._work.traces[: status["traces"]]
        tokens = tokens[np.argsort(-tokens["estimate"])] if len(tokens) else np.zeros(1, TOKEN)
        tokens = tokens[np.sort(np.unique(tokens["trace"], return_index=True)[1])]
        ends = np.zeros(len(tokens), TRACE)
        ends["score"], ends["previous"] = status["offset"] + tokens["estimate"], tokens["trace"]
        if self._space.table.joins.any():
            ends["previous"] = [self._before_open_word(at) for at in tokens["trace"]]
        ends["winner"], ends["frame"], ends["label"] = len(traces), status["frame"], END
        return self._lattice(appended(traces, ends), seconds)

    def finish(self, seconds: Callable[[Ints], Floats], *, early: bool = False) -> Lattice:
        """End the utterance; if `early`, after the frames that are `searched`.

        `seconds` gives the times of the boundaries before frames.
        """
        # In a tightly cut recording, the paths that finish their word in time lie far behind those
        # that take their time.
        usual, times = self._settings, np.float32(1 if self._ends_in_pause() else _LAST_BEAM)
        wide = usual._replace(beam=times * usual.beam, word_beam=times * usual.word_beam)
        self._take(self._waiting, self._waiting_durations, 0 if early else len(self._waiting), wide)
        network, pauses = self._space.arrays.network, self._space.arrays.pause_log_probs
        while not follow_exits(network, pauses, self._settings, self._work):
            self._grow()
        lattice = self._lattice(self._with_ends(), seconds)
        self.restart()
        return lattice

    def _ends_in_pause(self) -> bool:
        """Whether a pause fits the last frames about as well as any senone does."""
        if self._waiting_durations.sum() < self._last_pause:
            return False
        first = _rows_before(self._waiting_durations, self._last_pause)
        last, durations = self._waiting[first:], self._waiting_durations[first:]
        losses = last.max(1) - last[:, self._space.pause_senones].max(1)
        return bool(losses @ durations < _PAUSE_FIT * durations.sum())

    def _lattice(self, traces: Records, seconds: Callable[[Ints], Floats]) -> Lattice:
        kept, _ = collect(traces, traces["winner"][-1:], self._beams.lattice)
        table, starts = self._space.table, offsets_of(np.concatenate(self._durations))
        return to_lattice(
            kept, table, self._weights, lambda at: seconds(starts[at]), self._best_scores
        )

    def _take(self, scores: Floats, durations: Ints, count: int, settings: Settings) -> None:
        """Search the first `count` rows. The others only add to their acoustic look-ahead."""
        if count > 0:
            plain, am_ahead, bests = with_look_ahead(self._space.monophones, scores, durations)
            self._best_scores.append(bests[:count])
            self._durations.append(durations[:count])
            arrays, rows, done = self._space.arrays, (plain[:count], am_ahead), 0
            while (done := beam_search.advance(arrays, settings, self._work, *rows, done)) < count:
                self._grow()

    @property
    def _status(self) -> Records:
        return self._work.status[0]

    @property
    def _tokens(self) -> Records:
        return self._work.frame.tokens[self._status["frame"] & 1, : self._status["tokens"]]

    def restart(self) -> None:
        """Drop the utterance."""
        work, arrays = self._work, self._space.arrays
        self._waiting, self._best_scores = np.zeros((0, 0), np.float32), []
        self._waiting_durations, self._durations = _NO_DURATIONS, [_NO_DURATIONS]
        beam, slot_base = self._beams.states, work.status[0]["slot_base"]
        work.status[0] = (0, 1, 0, 1, 0, 1, 0, 0.0, 0.0, -beam, beam, slot_base)
        work.frame.tokens[0, 0] = (arrays.network.start, 0, 0, arrays.lm.start, 0.0, 0.0, 0.0, 0.0)
        work.frame.histories[0, 0] = (arrays.lm.start, PAUSE_WORD, NONE)
        work.traces[0] = (0.0, 0, 0, 0, START, 0.0)

    def _with_ends(self) -> Records:
        """The traces, and after them one for each way to end the sentence, the best first."""
        work, status, lm = self._work, self._status, self._space.arrays.lm
        now, traces = status["frame"] & 1, work.traces[: status["traces"]]
        lasts = work.frame.tokens[now, status["tokens"] :][: status["entries"]]
        lasts = lasts[traces["label"][lasts["trace"]] != GOING_ON]
        if not len(lasts):
            # The recording stops inside a word: the best path ends where it is.
            lasts = work.frame.tokens[now, [status["best_token"]]]
            score = status["offset"] + lasts["score"][0] - lasts["lm_ahead"][0]
            last = self._before_open_word(lasts["trace"][0])
            cut = (score, last, len(traces), status["frame"], PAUSING, 0.0)
            lasts["trace"], traces = len(traces), appended(traces, np.array([cut], TRACE))
        states, lasts = work.frame.histories[now, lasts["history"]]["state"], lasts["trace"]
        ends = np.zeros(len(lasts), TRACE)
        log_probs = step_batch(lm, states, np.full_like(states, lm.end))[0]
        # A sentence that cannot end here is kept only if no other can.
        if (can_end := log_probs > -math.inf).any():
            ends, lasts = ends[can_end], lasts[can_end]
            ends["log_prob"] = log_probs[can_end]
        ends["score"] = traces["score"][lasts] + self._weights.lm * ends["log_prob"]
        ends["previous"], ends["winner"] = lasts, len(traces)
        ends["frame"], ends["label"] = status["frame"], END
        return appended(traces, ends[np.argsort(-ends["score"], kind="stable")])

    def _before_open_word(self, at: int) -> int:
        """The last trace of a path, without the pieces of a word that it has not finished."""
        traces, joins = self._work.traces, self._space.table.joins
        while True:
            word = traces[at]["previous"] if traces[at]["label"] == GOING_ON else at
            if traces[word]["label"] < 0 or not joins[traces[word]["label"]]:
                return at
            at = traces[word]["previous"]

    def _grow(self) -> None:
        work, status = self._work, self._status
        size = work.frame.tokens.shape[1]
        if status["traces"] + 2 * size <= len(work.traces):
            frame = FrameArrays.of_size(2 * size)
            frame.tokens[:, :size] = work.frame.tokens
            frame.histories[:, : 2 * size] = work.frame.histories
            self._work = work._replace(frame=frame)
            return
        alive = self._tokens["trace"]
        kept, numbers = collect(work.traces[: status["traces"]], alive, self._beams.lattice)
        alive[:], status["traces"] = numbers[alive], len(kept)
        if (wanted := 2 * len(kept) + 4 * size) > len(work.traces):
            self._work = work._replace(traces=np.empty(2 * wanted, TRACE))
        self._work.traces[: len(kept)] = kept


def _rows_before(durations: Ints, frames: int) -> int:
    """How many rows end before the last `frames` frames."""
    return max(len(durations) - 1 - int(durations[::-1].cumsum().searchsorted(frames)), 0)
