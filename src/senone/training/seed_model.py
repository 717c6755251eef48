"""Cross-language transfer: monophones for any units, made of the built-in model's Gaussians.

See Schultz and Waibel, "Language-independent and language-adaptive acoustic modeling" (2001).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from senone.acoustic import AcousticModel, ContextTree, Inventory, Mixtures
from senone.acoustic.estimation import estimate_transitions
from senone.acoustic.inventory import FIRST_PHONE, GARBAGE_UNIT, PAUSE_UNIT
from senone.corpus import Utterance
from senone.features import Frames, FrontEnd
from senone.letter_to_sound.graphemes import (
    graphemes_of_letters,
    graphemes_of_phones,
    sounds_of_phones,
)
from senone.letter_to_sound.values import GraphemeValues
from senone.lexicon import Lexicon
from senone.lexicon.letters import Letters
from senone.runtime.arrays import Ints, offsets_of
from senone.universal import universal_model


class Scoring(NamedTuple):
    """HMMs for a corpus's units, with a front end of their own."""

    front_end: FrontEnd
    acoustic: AcousticModel

    def frames(self, utterances: Sequence[Utterance]) -> tuple[Ints, Frames]:
        """The numbers of the `utterances` that the front end can read, and their features."""
        analysed = self.front_end.analyse(utterances, quiet=True)
        ids = {utterance.id for utterance in analysed.utterances}
        kept = np.flatnonzero([utterance.id in ids for utterance in utterances])
        return kept, self.front_end.apply(analysed.frames) if ids else analysed.frames


def seed_model(inventory: Inventory, lexicon: Lexicon) -> Scoring:
    """Monophones that have heard none of the corpus.

    Each state has the Gaussians of the state of the phone that its unit most likely stands for,
    in all contexts. A unit whose name suggests no sound has those of the garbage model.
    """
    source = universal_model()
    broad = source.speaker_independent
    units, states, senones = broad.tree.uses(broad.inventory)
    wanted = [*_source_states(broad.inventory, inventory, lexicon)]
    distinct, leaves = np.unique(wanted, axis=0, return_inverse=True)
    pools = [senones[(units == unit) & (states == state)] for unit, state in distinct]
    chosen = broad.mixtures.select(np.concatenate(pools))
    sizes = np.array([len(pool) for pool in pools])
    weights = chosen.weights / sizes.repeat(sizes).repeat(chosen.sizes)
    mixtures = Mixtures(chosen.offsets[offsets_of(sizes)], weights, chosen.means, chosen.variances)
    tree = replace(ContextTree.monophones(inventory), children=leaves.ravel())
    return Scoring(source.front_end, with_first_transitions(inventory, tree, mixtures))


def with_first_transitions(
    inventory: Inventory, tree: ContextTree, mixtures: Mixtures
) -> AcousticModel:
    """HMMs in which each state is left as readily as any other."""
    counts = np.ones((tree.senone_count, inventory.most_choices))
    counts[:, 0] = 4  # The first arc of a state is its loop.
    return AcousticModel(inventory, tree, mixtures, estimate_transitions(counts))


def _source_states(broad: Inventory, inventory: Inventory, lexicon: Lexicon) -> Iterator[Ints]:
    """A unit and a state of `broad` for each monophone senone of `inventory`."""
    yield from (np.array([PAUSE_UNIT, n]) for n in range(inventory.state_counts[PAUSE_UNIT]))
    yield np.array([GARBAGE_UNIT, 0])
    names, values = inventory.phones[FIRST_PHONE:], GraphemeValues()
    by_letter = isinstance(lexicon.speller, Letters)
    sounds = sounds_of_phones(names)
    for name, count in zip(names, inventory.state_counts[FIRST_PHONE:], strict=True):
        graphemes = (
            graphemes_of_letters([name]) if by_letter else graphemes_of_phones([name], sounds)
        )
        graphemes = [grapheme for grapheme in graphemes if by_letter or grapheme.kind != "unknown"]
        phones = [phone for way in values.readings(tuple(graphemes), 1) for phone in way.phones]
        units = [broad.number(phone) or GARBAGE_UNIT for phone in phones] or [GARBAGE_UNIT]
        states = np.array([(u, n) for u in units for n in range(broad.state_counts[u])])
        yield from states[((np.arange(count) + 0.5) * len(states) / count).astype(int)]
