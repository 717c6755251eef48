"""Speaker clustering: agglomerative, with Viterbi resegmentation after each merge.

It starts from too many clusters and stops when the closest two are different people, as in the
ICSI system (Wooters and Huijbregts, 2008), but judges that by their embeddings. The constants were
chosen on dialogues of speakers that the network was not trained on.
"""

import numpy as np

from senone.runtime.arrays import Floats, Ints, Seconds
from senone.runtime.jit import jit
from senone.segmentation.embedding import BLOCK, Blocks

MOST_SPEAKERS = 40

_WINDOW = 7  # blocks, which the first clustering takes together
_MOST_WINDOWS = 4000  # for it, as its memory grows with their square
_WINDOWS_PER_CLUSTER = 4
# Two clusters are one person up to a cosine distance of _SAME + _NOISE · (1/s + 1/t), if they hold
# s and t seconds. Without the first term, any difference would split a long enough recording.
_SAME = 0.3
_NOISE: Seconds = 1.0
_ONSET: Seconds = 1.0
_PASSES = 2
_ACOUSTIC_SCALE = 0.5  # since neighbouring blocks are not independent
_CHANGE, _CHANGE_IN_PAUSE = 8.0, 3.0  # the costs of a change of speaker, in log likelihood
_PAUSE: Seconds = 0.14  # without speech, in two neighbouring blocks
_SHRINKAGE = 0.05  # of the covariance, towards a sphere


def cluster(blocks: Blocks, speakers: int | None = None) -> Ints:
    """(blocks,): the speaker of each, numbered in the order in which they first speak."""
    if speakers == 1 or len(blocks.numbers) < 2 * _WINDOW:
        return np.zeros(len(blocks.numbers), np.int64)
    least = speakers or 1
    labels, hmm = _first_clusters(blocks, least), _SpeakerHmm(blocks)
    while True:
        labels = hmm.resegmented(labels, least)
        directions = _normalised(_means(blocks, labels)[0])
        noise = _NOISE / _sustained_seconds(blocks, labels)
        excess = 1 - directions @ directions.T - _SAME - np.add.outer(noise, noise)
        np.fill_diagonal(excess, np.inf)
        if len(noise) <= least or (not speakers and excess.min() > 0):
            return np.unique(labels, return_index=True)[1].argsort().argsort()[labels]
        kept, merged = np.unravel_index(excess.argmin(), excess.shape)
        labels = _renumbered(np.where(labels == merged, kept, labels))


def _first_clusters(blocks: Blocks, least: int) -> Ints:
    """Ward's clusters of a sample of windows. Each other window joins the nearest."""
    from scipy.cluster.hierarchy import fcluster, linkage

    starts = np.arange(len(blocks.numbers) // _WINDOW) * _WINDOW
    windows = _normalised(np.add.reduceat(blocks.sums, starts))
    step = -(-len(windows) // _MOST_WINDOWS)
    count = max(min(len(windows) // _WINDOWS_PER_CLUSTER, MOST_SPEAKERS), 2 * least)
    labels = _renumbered(fcluster(linkage(windows[::step], "ward"), count, "maxclust"))
    if step > 1:
        centres = _normalised(np.eye(labels.max() + 1)[labels].T @ windows[::step])
        labels = _renumbered((windows @ centres.T).argmax(axis=1))
    return labels.repeat(np.diff(starts, append=len(blocks.numbers)))


class _SpeakerHmm:
    """A state for each speaker, whose Gaussians share one full covariance.

    That is estimated on the recording, so it learns which differences mean nothing in this
    language and this room.
    """

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._scatter = (blocks.sums.T / blocks.seconds.astype(float)) @ blocks.sums
        spans = BLOCK * (1 + np.diff(blocks.numbers))
        pauses = spans - blocks.seconds[:-1] - blocks.seconds[1:]
        self._costs = np.where(np.r_[0, pauses] > _PAUSE, _CHANGE_IN_PAUSE, _CHANGE)

    def resegmented(self, labels: Ints, least: int) -> Ints:
        """Passes of Viterbi training. Speakers may die out, down to the `least` number."""
        blocks = self._blocks
        for _ in range(_PASSES):
            means, seconds = _means(blocks, labels)
            covariance = (self._scatter - (means.T * seconds) @ means) / len(labels)
            floor = _SHRINKAGE * covariance.diagonal().mean() + 1e-9
            weights = np.linalg.solve(covariance + floor * np.eye(len(covariance)), means.T)
            weights = (_ACOUSTIC_SCALE * weights).astype(np.float32)
            scores = blocks.sums @ weights - np.outer(
                blocks.seconds, (means.T * weights).sum(0) / 2
            )
            path = _renumbered(best_path(scores, self._costs))
            if path.max() + 1 < least or np.array_equal(path, labels):
                break
            labels = path
        return labels


def best_path(scores: Floats, costs: Floats) -> Ints:
    """Viterbi over (steps, states) log likelihoods, where any change at step t costs `costs[t]`."""
    totals, path = scores.astype(np.float64), np.empty(len(scores), np.int64)
    _viterbi(totals, costs, path)
    return path


@jit
def _viterbi(totals: Floats, costs: Floats, path: Ints) -> None:
    steps, states = totals.shape
    for step in range(steps):  # `path` first holds the best state at each step.
        changed = totals[step - 1, path[step - 1]] - costs[step] if step else 0.0
        path[step] = 0
        for state in range(states):
            totals[step, state] += max(totals[step - 1, state], changed) if step else 0.0
            if totals[step, state] > totals[step, path[step]]:
                path[step] = state
    for step in range(steps - 2, -1, -1):
        if totals[step, path[step + 1]] >= totals[step, path[step]] - costs[step + 1]:
            path[step] = path[step + 1]


def _means(blocks: Blocks, labels: Ints) -> tuple[Floats, Floats]:
    """Each speaker's mean embedding, and seconds of speech."""
    seconds = np.bincount(labels, blocks.seconds).astype(float)
    sums = np.eye(len(seconds), dtype=np.float32)[labels].T @ blocks.sums
    return sums / seconds[:, None], seconds


def _sustained_seconds(blocks: Blocks, labels: Ints) -> Floats:
    """Each speaker's speech less the start of every turn, so that breaths and coughs are nobody."""
    firsts = np.flatnonzero(np.diff(labels, prepend=-1))
    turns = np.add.reduceat(blocks.seconds, firsts)
    return np.bincount(labels[firsts], (turns - _ONSET).clip(0.01)).astype(float)


def _normalised(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _renumbered(labels: Ints) -> Ints:
    """With no gaps."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
