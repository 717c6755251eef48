"""One-pass decoding over a lexical prefix tree, with the whole language model."""

from senone.search.decoding.decoder import Beams, Decoder
from senone.search.decoding.space import SearchSpace
