"""The decoder: `advance` over scores, ask for a `partial` result at any time, and `finish`."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import FIRST_PHONE
from senone.lm import NgramModel
from senone.runtime.arrays import Floats, Ints, Records
from senone.runtime.errors import SenoneError
from senone.search.decoding import beam_search
from senone.search.decoding.beam_search import NONE, Room, Settings, Space
from senone.search.decoding.look_ahead import build_look_ahead, new_cache
from senone.search.decoding.network import build_network
from senone.search.decoding.prefix_tree import GOING_ON, PAUSING, build_prefix_tree
from senone.search.decoding.traces import END, START, TRACE, collect, to_lattice
from senone.search.lattice import Lattice
from senone.search.weights import Weights
from senone.search.word_table import FIRST_WORD, PAUSE_WORD, WordTable

_FIRST_ROOM = 1 << 14  # tokens; it doubles when a frame needs more


@dataclass(frozen=True)
class Beams:
    """How much of the search is kept. Widths are in log likelihood; infinity prunes nothing."""

    states: float = 150.0
    """Behind the best token of a frame."""
    words: float = 80.0
    """Behind the best word end of a frame."""
    lattice: float = 70.0
    """Behind the best path."""
    most_tokens: int = 6000

    def __post_init__(self) -> None:
        if not (self.states > 0 and self.words > 0 and self.lattice >= 0 and self.most_tokens > 0):
            raise SenoneError("beams must be greater than 0")


class SearchSpace:
    """Words, a language model and the HMMs' structure. Any number of decoders can share one."""

    def __init__(self, table: WordTable, model: AcousticModel, lm: NgramModel, symbols: Ints):
        """`symbols` has the LM's symbol for each word of `table` after the fillers."""
        self.table, self.lm = table, lm
        lowest_units = np.minimum.reduceat(table.units, table.first_units[:-1])
        variants = np.flatnonzero(lowest_units >= FIRST_PHONE)
        if not len(variants):
            raise SenoneError("the model can pronounce no word of the language model")
        tree = build_prefix_tree(table, variants, model.tree)
        network = build_network(tree, model)
        symbols = np.pad(symbols, (FIRST_WORD, 0)).astype(np.int32)
        ranked_symbols = symbols[table.variant_words[tree.ranked]]
        self.arrays = Space(
            network,
            lm.automaton,
            build_look_ahead(lm.automaton, ranked_symbols, network.spans),
            table.variant_words.astype(np.int32),
            table.variant_log_probs.astype(np.float32),
            symbols,
            table.pause_log_probs.astype(np.float32),
        )


class Decoder:
    """One thread's search. After `finish` it is ready for the next utterance."""

    def __init__(self, space: SearchSpace, weights: Weights, beams: Beams) -> None:
        self._space, self._weights, self._beams = space, weights, beams
        numbers = (weights.lm, weights.penalty, beams.states, beams.words, beams.lattice)
        self._settings = Settings(*map(np.float32, numbers), beams.most_tokens)  # type: ignore
        self._room = Room(
            np.zeros(1, beam_search.STATUS),
            *_frame_room(_FIRST_ROOM),
            traces=np.empty(16 * _FIRST_ROOM, TRACE),
            slots=np.zeros(len(space.arrays.network.offsets), np.int32),
            table=np.empty(8 * _FIRST_ROOM, np.int32),
            cache=new_cache(),
        )
        self._restart()

    def advance(self, scores: Floats) -> None:
        """Take the next frames: (frames, senones) log likelihoods, float32."""
        while True:
            taken = beam_search.advance(self._space.arrays, self._settings, self._room, scores)
            if not len(scores := scores[taken:]):
                return
            self._make_room()

    def partial(self) -> list[str]:
        """The words of the best path so far."""
        table, traces, words = self._space.table, self._room.traces, []
        at = self._tokens["trace"][self._tokens["score"].argmax()] if len(self._tokens) else 0
        while at:
            if (label := traces[at]["label"]) >= 0:
                words.append(table.words[table.variant_words[label]].label)
            at = traces[at]["previous"]
        return words[::-1]

    def finish(self, seconds: Callable[[Ints], Floats]) -> Lattice:
        """End the utterance. `seconds` gives the times of the boundaries before frames."""
        network, pauses = self._space.arrays.network, self._space.arrays.pause_log_probs
        while not beam_search.follow_exits(network, pauses, self._settings, self._room):
            self._make_room()
        traces = self._with_ends()
        last = traces["winner"][-1]
        kept, _ = collect(traces, np.array([last]), min(self._beams.lattice, 1e30))
        self._restart()
        return to_lattice(kept, self._space.table, self._weights, seconds)

    @property
    def _status(self) -> Records:
        return self._room.status[0]

    @property
    def _tokens(self) -> Records:
        return self._room.tokens[self._status["frame"] & 1, : self._status["tokens"]]

    def _restart(self) -> None:
        room, arrays = self._room, self._space.arrays
        room.status[0] = (0, 1, 1, 1, 0, 0, 0.0, 0.0, -self._beams.states)
        room.tokens[0, 0] = (arrays.network.start, 0.0, 0.0, 0)
        room.histories[0, 0] = (arrays.lm.start, PAUSE_WORD, 0, 1, NONE)
        room.traces[0] = (0.0, 0, 0, 0, START, 0.0)

    def _with_ends(self) -> Records:
        """The traces, and after them one for each way to end the sentence, the best first."""
        room, status, lm = self._room, self._status, self._space.lm
        histories = room.histories[status["frame"] & 1, : status["histories"]]
        traces, entries = room.traces[: status["traces"]], room.entries[: status["entries"]]
        # Entries were made history by history, and each history points to its last.
        left = histories[histories["entry"] != NONE]
        states = np.repeat(left["state"], np.diff(left["entry"], prepend=-1))
        complete = traces["label"][entries["trace"]] != GOING_ON
        lasts, states = entries["trace"][complete], states[complete]
        if not len(lasts):
            # The recording stops inside a word: the best path ends where it is.
            lasts, states = np.zeros(1, int), np.array([lm.start], np.int32)
            if len(self._tokens):
                best = self._tokens["score"].argmax()
                states = histories["state"][histories["stop"] > best][:1]
                token, lasts = self._tokens[best], np.array([len(traces)])
                score = status["offset"] + token["score"] - token["ahead"]
                cut = (score, token["trace"], len(traces), status["frame"], PAUSING, 0.0)
                traces = np.append(traces, np.array([cut], TRACE))

        ends = np.zeros(len(lasts), TRACE)
        log_probs = lm.score(states.copy(), np.full_like(states, lm.end))[0]
        ends["log_prob"] = np.where(log_probs > -math.inf, log_probs, 0)
        ends["score"] = traces["score"][lasts] + self._weights.lm * ends["log_prob"]
        ends["previous"], ends["winner"] = lasts, len(traces)
        ends["frame"], ends["label"] = status["frame"], END
        return np.concatenate([traces, ends[np.argsort(-ends["score"], kind="stable")]])

    def _make_room(self) -> None:
        room, status = self._room, self._status
        if status["traces"] + 2 * len(room.entries) <= len(room.traces):
            tokens, histories, entries, word_ends = _frame_room(2 * room.tokens.shape[1])
            tokens[:, : room.tokens.shape[1]] = room.tokens
            histories[:, : room.histories.shape[1]] = room.histories
            table = np.empty(2 * len(room.table), np.int32)
            self._room = Room(room.status, tokens, histories, entries, word_ends, *room[5:7], table, room.cache)
            return
        alive = self._tokens["trace"]
        kept, numbers = collect(room.traces[: status["traces"]], alive, min(self._beams.lattice, 1e30))
        alive[:], status["traces"] = numbers[alive], len(kept)
        if (wanted := 2 * len(kept) + 4 * len(room.entries)) > len(room.traces):
            self._room = room._replace(traces=np.empty(2 * wanted, TRACE))
        self._room.traces[: len(kept)] = kept


def _frame_room(size: int) -> tuple[Records, Records, Records, Records]:
    """Tokens, histories, entries and word ends. Each token or word end may have its own history."""
    return (
        np.empty((2, size), beam_search.TOKEN),
        np.empty((2, 2 * size), beam_search.HISTORY),
        np.empty(size, beam_search.ENTRY),
        np.empty(size, beam_search.WORD_END),
    )
