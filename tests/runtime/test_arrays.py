import numpy as np

from senone.runtime.arrays import expand_ranges, group_offsets, offsets_of


def test_offsets_start_at_zero_and_do_not_overflow():
    assert offsets_of([2, 0, 3]).tolist() == [0, 2, 2, 5]
    assert offsets_of(np.full(2, 2**30, np.int32)).tolist() == [0, 2**30, 2**31]
    assert offsets_of([]).tolist() == [0]


def test_groups_may_be_empty():
    assert group_offsets(np.array([2, 0, 2]), 4).tolist() == [0, 1, 1, 3, 3]
    assert group_offsets(np.zeros(0, int), 2).tolist() == [0, 0, 0]


def test_expanded_ranges_equal_a_loop():
    random = np.random.default_rng(0)
    for count in (0, 1, 50):
        starts = random.integers(-5, 20, count)
        ends = starts + random.integers(0, 4, count)
        expected = [[n, value] for n in range(count) for value in range(starts[n], ends[n])]
        assert np.column_stack(expand_ranges(starts, ends)).tolist() == expected
