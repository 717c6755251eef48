"""The stacks of the stack decoder, one for each end time, where the LM scores the matches."""

import numpy as np

from senone.lm.protocol import LanguageModel, fresh
from senone.runtime.arrays import Floats, Ints, Records, expand_ranges
from senone.search.decoding import Beams
from senone.search.decoding.traces import END, collect
from senone.search.lattice.rescoring import score_once
from senone.search.stack.hypotheses import HYPOTHESIS, first_hypothesis, run_starts
from senone.search.stack.matching import TOKEN
from senone.search.weights import Weights
from senone.search.word_table import PAUSE_WORD, WordTable

_FIRST_CAPACITY = 1 << 16
_TOKENS_A_HYPOTHESIS = 40  # a stack's depth follows the beam


class Stacks:
    """The hypotheses of one utterance.

    Those of a stack that end in the same sounds of the same word form a group, the best first.
    One acoustic search serves the whole group.
    """

    def __init__(
        self, lm: LanguageModel, symbols: Ints, table: WordTable, weights: Weights, beams: Beams
    ) -> None:
        """`symbols` has the symbol of `lm` for each variant of `table`."""
        self._lm, self._symbols, self._table = fresh(lm), symbols, table
        self._weights, self._beams = weights, beams
        self._depth = -(-beams.most_tokens // _TOKENS_A_HYPOTHESIS)
        self._lexical = weights.lm * table.variant_log_probs + weights.penalty * ~table.continues
        self._all, self._count = np.empty(_FIRST_CAPACITY, HYPOTHESIS), 1
        self._all[0] = first_hypothesis(self._lm.start, PAUSE_WORD)

    @property
    def is_full(self) -> bool:
        """Whether it is time to `tidy`."""
        return 2 * self._count > len(self._all)

    def push(
        self, matches: Records, crossings: Records, lm_aheads: Floats, frame: int, floor: float
    ) -> Records:
        """Fill the stack of `frame`, and return a token for each of its groups.

        `lm_aheads` has the look-ahead after each word of the table.
        """
        owners, previous, behind = self._members(matches["group"])
        variants = matches["variant"][owners]
        log_probs, states = score_once(
            self._lm, self._all["state"][previous], self._symbols[variants]
        )
        scores = matches["score"][owners] + behind + self._scaled(log_probs)
        scores += self._lexical[variants]
        words = self._table.variant_words[variants]
        estimates = scores + lm_aheads[words] + matches["hub_ahead"][owners]
        chosen: Ints = np.flatnonzero(estimates > max(floor, estimates.max() - self._beams.words))
        if not len(chosen):
            return np.empty(0, TOKEN)
        groups = words << 32 | matches["hub"][owners]
        chosen = self._best_timed(chosen, previous, scores, groups)
        chosen, winners, leaders = self._stacked(chosen, groups, states, scores, estimates)

        new = self._more(len(chosen))
        first = self._count - len(new)
        new["score"], new["previous"] = scores[chosen], previous[chosen]
        new["winner"] = first + winners
        new["frame"], new["label"], new["log_prob"] = frame, variants[chosen], log_probs[chosen]
        new["state"], new["word"] = states[chosen], words[chosen]
        new["size"] = sizes = np.bincount(leaders, minlength=len(new))
        new["crossing"] = _shifted(crossings[matches["crossing"][owners[chosen]]], behind[chosen])
        leaders = np.flatnonzero(sizes)
        tokens, best = np.zeros(len(leaders), TOKEN), chosen[leaders]
        tokens["score"], tokens["node"] = scores[best], matches["hub"][owners[best]]
        tokens["group"], tokens["word"] = first + leaders, words[best]
        tokens["lm_ahead"] = lm_aheads[words[best]]
        return tokens

    def ended(self, tokens: Records, crossings: Records, frame: int) -> tuple[Records, bool]:
        """The hypotheses near the best that end with `tokens`, then the ends, the best last.

        Also whether the model lets any of them end. If not, they all end at no cost.
        """
        owners, previous, behind = self._members(tokens["group"])
        states = self._all["state"][previous]
        log_probs = score_once(self._lm, states, np.full_like(states, self._lm.end))[0]
        if not (can_end := bool(np.isfinite(log_probs).any())):
            log_probs = np.zeros_like(log_probs)
        scores = tokens["score"][owners] + behind + self._scaled(log_probs)
        order: Ints = np.flatnonzero(np.isfinite(scores))
        order = self._best_timed(order, previous, scores, np.zeros_like(previous))
        order = order[np.argsort(scores[order], kind="stable")]
        ends = self._more(len(order))
        ends["score"], ends["previous"] = scores[order], previous[order]
        ends["winner"] = best = self._count - 1
        ends["frame"], ends["label"], ends["log_prob"] = frame, END, log_probs[order]
        ends["crossing"] = _shifted(crossings[owners[order]], behind[order])
        return collect(self._all[: self._count], np.array([best]), self._beams.lattice)[0], can_end

    def close_word(self, token: Records, crossing: Records) -> None:
        """Take a token back over the pieces of a word that it has not finished."""
        at = token["group"][0]
        while (label := self._all[at]["label"]) >= 0 and self._table.joins[label]:
            crossing[...], at = self._all[at]["crossing"], self._all[at]["previous"]
        token["group"], self._all["size"][at] = at, 1

    def tidy(self, groups: Ints) -> Ints:
        """Forget what cannot be in a lattice with `groups`, and return their new numbers."""
        alive = self._members(np.unique(groups))[1]
        kept, numbers = collect(self._all[: self._count], alive, self._beams.lattice)
        self._all = np.empty(max(_FIRST_CAPACITY, 4 * len(kept)), HYPOTHESIS)
        self._all[: len(kept)], self._count = kept, len(kept)
        return numbers[groups]

    def _members(self, groups: Ints) -> tuple[Ints, Ints, Floats]:
        """Each hypothesis of each group: whose it is, its number, and its score less the best."""
        owners, members = expand_ranges(groups, groups + self._all["size"][groups])
        return owners, members, self._all["score"][members] - self._all["score"][groups][owners]

    def _scaled(self, log_probs: Floats) -> Floats:
        """What is forbidden stays so at weight 0."""
        return max(self._weights.lm, 1e-30) * log_probs

    def _best_timed(self, chosen: Ints, previous: Ints, scores: Floats, groups: Ints) -> Ints:
        """Of the extensions of one history by one word, which differ only in times, the best."""
        before = previous[chosen]
        keys = (self._all["word"][before], self._all["state"][before], groups[chosen])
        order = np.lexsort((-scores[chosen], *keys))
        return chosen[order[run_starts(*(key[order] for key in keys)) == np.arange(len(order))]]

    def _stacked(
        self, chosen: Ints, groups: Ints, states: Ints, scores: Floats, estimates: Floats
    ) -> tuple[Ints, Ints, Ints]:
        """Merge the extensions that have the same future, and keep the best.

        Return the winners by group and then their close competitors; for each of these its winner;
        and for each winner the leader of its group.
        """
        chosen = chosen[np.lexsort((-scores[chosen], states[chosen], groups[chosen]))]
        beaten_by = chosen[run_starts(groups[chosen], states[chosen])]
        winners = chosen[chosen == beaten_by]
        if len(winners) > self._depth:
            winners = winners[np.argpartition(-estimates[winners], self._depth)[: self._depth]]
        winners = winners[np.lexsort((-scores[winners], groups[winners]))]
        places = np.full(len(scores), -1)
        places[winners] = np.arange(len(winners))
        close = scores[chosen] > scores[beaten_by] - self._beams.lattice
        alternatives = close & (chosen != beaten_by) & (places[beaten_by] >= 0)
        return (
            np.concatenate([winners, chosen[alternatives]]),
            places[np.concatenate([winners, beaten_by[alternatives]])],
            run_starts(groups[winners]),
        )

    def _more(self, count: int) -> Records:
        self._count += count
        if self._count > len(self._all):
            self._all = np.resize(self._all, self._count)
        return self._all[self._count - count : self._count]


def _shifted(crossings: Records, behind: Floats) -> Records:
    """The crossings of a group's best hypothesis, as those of others."""
    crossings["score"] += behind
    crossings["pause_score"] += behind
    return crossings
