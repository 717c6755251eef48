"""A garbage model for an imported one, which has no senone that stands for any speech.

Kaldi's `spn` will not do: it learns only from the words that a training lexicon lacked, and the
garbage model must also measure how well any word fits.
"""

import numpy as np

from senone.acoustic import Mixtures, Topology
from senone.runtime.arrays import Ints

GARBAGE_TOPOLOGY = Topology.left_to_right(3)
GARBAGE_TRANSITIONS = np.log([0.9, 0.1])
_GAUSSIANS = 16
_ROUNDS = 5


def with_garbage(mixtures: Mixtures, speech: Ints) -> Mixtures:
    """Append a garbage senone: the senones `speech` pooled into a few Gaussians by k-means."""
    weights = (mixtures.weights / mixtures.total_by_senone(mixtures.weights)[mixtures.senones])[
        :, None
    ]
    means, squares = (
        mixtures.total_by_senone(weights * moment)[speech].astype(float)
        for moment in (mixtures.means, mixtures.variances + mixtures.means**2)
    )
    # Occupancies are not at hand, but larger mixtures were given to commoner senones.
    sizes = mixtures.sizes[speech].astype(float)
    points = means / np.sqrt((squares - means**2).mean(0).clip(1e-12))
    centres = points[:: -(-len(points) // _GAUSSIANS)]
    for _ in range(_ROUNDS):
        nearest = (2 * points @ centres.T - (centres**2).sum(1)).argmax(1)
        members = (np.unique(nearest)[:, None] == nearest) * sizes
        shares = members / members.sum(1, keepdims=True)
        centres = shares @ points
    pooled = shares @ means
    variances = np.maximum(shares @ squares - pooled**2, mixtures.variances.min(0))
    return Mixtures(
        np.append(mixtures.offsets, mixtures.offsets[-1] + len(pooled)),
        np.concatenate([mixtures.weights, members.sum(1) / sizes.sum()], dtype=np.float32),
        np.concatenate([mixtures.means, pooled], dtype=np.float32),
        np.concatenate([mixtures.variances, variances], dtype=np.float32),
    )
