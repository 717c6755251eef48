"""The search space: decoding network, LM and look-ahead tables, shared by all decoders."""

from typing import Self

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import FIRST_PHONE, PAUSE_UNIT
from senone.lm.automaton import CompiledModel
from senone.runtime.arrays import Ints, Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.parallel import side_by_side
from senone.search.decoding.acoustic_look_ahead import monophone_states
from senone.search.decoding.lm_look_ahead import build_lm_look_ahead, with_spans
from senone.search.decoding.network import build_network
from senone.search.decoding.prefix_tree import build_prefix_tree
from senone.search.decoding.workspace import SearchArrays
from senone.search.word_table import FIRST_WORD, WordTable


class SearchSpace:
    """Words, a language model and the HMMs' structure. Any number of decoders can share one."""

    def __init__(
        self, table: WordTable, model: AcousticModel, lm: CompiledModel, symbols: Ints, hop: Seconds
    ) -> None:
        """`symbols` has the LM's symbol for each word of `table` after the fillers."""
        self.table, self.lm, self.hop = table, lm, hop
        self.monophones = monophone_states(model, hop)
        self._symbols, self.pause_senones = symbols, model.tree.senones_of_unit(PAUSE_UNIT)
        lowest_units = np.minimum.reduceat(table.units, table.first_units[:-1])
        variants = np.flatnonzero(lowest_units >= FIRST_PHONE)
        if not table.continues[variants].any():
            variants = variants[~table.joins[variants]]
        if table.continues[variants].all():
            raise SenoneError("the model can pronounce no word of the language model")
        tree = build_prefix_tree(table, variants, model.tree)
        symbols = np.pad(symbols, (FIRST_WORD, 0)).astype(np.int32)
        ranked = symbols[table.variant_words[tree.ranked]]
        network, lm_table = side_by_side(
            lambda: build_network(tree, model, np.argsort(self.monophones.order)),
            lambda: build_lm_look_ahead(lm.automaton, ranked),
        )
        self.arrays = SearchArrays(
            network,
            lm.automaton,
            with_spans(lm_table, network.spans),
            table.variant_words.astype(np.int32),
            table.variant_log_probs.astype(np.float32),
            (~table.continues).astype(np.float32),
            symbols,
            table.pause_log_probs.astype(np.float32),
        )

    def under(self, model: AcousticModel) -> Self:
        """The same words and language model, with the HMMs of another model."""
        return type(self)(self.table, model, self.lm, self._symbols, self.hop)
