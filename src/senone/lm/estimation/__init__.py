"""Back-off n-grams from text: counting, smoothing and pruning."""

from senone.lm.estimation.estimating import NgramSettings, estimate, estimate_from_symbols
from senone.lm.estimation.pruning import prune
