import threading
import time

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from senone.runtime.parallel import (
    job_count,
    keeping_threads,
    map_shards,
    run_shards,
    split_evenly,
    using_jobs,
)


def test_results_keep_their_order_when_the_first_ends_last():
    done = threading.Event()

    def square(number):
        if number == 0:
            assert done.wait(30)
        if number == 2:
            done.set()
        return number * number

    with using_jobs(2):
        assert list(map_shards(square, range(50))) == [number * number for number in range(50)]
        assert list(map_shards(square, [])) == []


def test_a_map_inside_a_map_is_serial_and_blas_has_one_thread():
    def inner(_):
        threads = set(map_shards(lambda _: threading.get_ident(), range(5)))
        blas = {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}
        return threads == {threading.get_ident()} and blas <= {1}

    with using_jobs(3):
        assert all(map_shards(inner, range(4)))


def test_large_shards_keep_their_work_until_a_core_is_free():
    def keeps_its_work(_):
        both_open.wait(30)
        threads = set(map_shards(lambda _: threading.get_ident(), range(5)))
        both_open.wait(30)
        return threads == {threading.get_ident()}

    both_open = threading.Barrier(2)
    for jobs, kept in (2, True), (3, False):
        with using_jobs(jobs):
            assert list(map_shards(keeps_its_work, range(2), at_once=2)) == [kept] * 2


def test_an_error_in_a_large_shard_stops_the_others():
    def endless_or_failing(number):
        if number:
            run_shards(lambda task: done.append(task) or time.sleep(0.01), range(1000))
        else:
            time.sleep(0.05)
            raise ValueError("failing")

    done = []
    with using_jobs(2), pytest.raises(ValueError, match="failing"):
        list(map_shards(endless_or_failing, range(3), at_once=2))
    assert len(done) < 500


def test_an_error_reaches_the_caller_and_stops_the_rest():
    started = []

    def fail_on_three(number):
        started.append(number)
        if number == 3:
            raise ValueError("three")

    with using_jobs(2), pytest.raises(ValueError, match="three"):
        run_shards(fail_on_three, range(1000))
    assert len(started) < 100


def test_the_count_of_jobs_holds_inside_its_block_only():
    before = job_count()
    with using_jobs(before + 5), using_jobs(None):
        assert job_count() == before + 5
    assert job_count() == before


def test_kept_threads_serve_every_map_of_their_block_and_then_end():
    def thread_of(_):
        return {*map_shards(lambda _: threading.current_thread(), range(3))}

    with using_jobs(2), keeping_threads():
        used = [threads for _ in range(5) for threads in map_shards(thread_of, range(4))]
    assert {*map(len, used)} == {1} and len(threads := set().union(*used)) <= 2
    assert not any(thread.is_alive() for thread in threads)


def test_an_even_split_covers_each_item_once():
    sizes = np.random.default_rng(0).integers(0, 30, 500)
    sizes[100] = 1000
    shards = split_evenly(sizes, 100)
    assert [item for shard in shards for item in shard] == list(range(500))
    assert all(sizes[shard][:-1].sum() < 100 for shard in shards)
    assert len(shards) <= sizes.sum() / 100 + 1
    assert split_evenly([], 100) == []
    assert split_evenly([0, 0], 100) == [range(2)]
