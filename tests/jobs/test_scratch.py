import pickle

import numpy as np
import pytest

from senone.jobs import scratch
from senone.runtime.recycling import recycled, recycling


@pytest.mark.parametrize("seed", range(5))
def test_an_array_in_a_file_acts_as_one_in_memory(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "_REGION", 100)
    random = np.random.default_rng(seed)
    pieces = [random.random((n, 3), np.float32) for n in (1000, *random.integers(0, 30, 9))]
    whole, rows = np.concatenate(pieces), np.sort(random.integers(0, 1000, 50))
    with scratch.using_scratch(tmp_path):
        stored = scratch.filled(
            lambda own, out: np.copyto(out, own), pieces, [*map(len, pieces)], 3
        )
        assert np.array_equal(stored, whole)
        for chosen in rows, rows[::-1], rows[:0]:
            assert np.array_equal(scratch.take(stored, chosen), whole[chosen])
        sent = pickle.dumps(scratch.lent(stored[7:900]))
        assert len(sent) < 1000 and np.array_equal(pickle.loads(sent)(), whole[7:900])
        del stored
        assert [path.name for path in scratch.scratch_folder().iterdir()] == ["lock"]


def test_memory_is_used_again_only_when_its_last_view_is_gone():
    with recycling():
        view = recycled((100, 39))[:1].ravel()
        address, other = view.ctypes.data, recycled((100, 39))
        assert other.ctypes.data != address
        del view
        assert recycled((100, 40)).ctypes.data == address
