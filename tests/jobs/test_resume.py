import weakref

import numpy as np
import pytest

from senone.jobs import resume
from senone.jobs.resume import Link, cached_chain, cached_map
from senone.jobs.scratch import Stored
from senone.jobs.work import Disposable, WorkFolder


def test_a_map_computes_only_what_is_not_kept(tmp_path):
    def run(items, settings="a", folder=tmp_path):
        with WorkFolder(folder) as work:
            return [*cached_map(work, lambda n: n * n, items, settings)]

    assert run([0, 2]) == [(0, False), (4, False)]
    assert run([3, 2, 1, 0]) == [(9, False), (4, True), (1, False), (0, True)]
    assert run([2], "b") == run([2], folder=None) == [(4, False)]


@pytest.mark.parametrize("interval", [0, 1000])
def test_a_chain_goes_on_from_its_last_kept_link(tmp_path, monkeypatch, interval):
    def run(letters):
        links = [Link(lambda text, c=c: (text or "") + c, c, c.islower()) for c in letters]
        with WorkFolder(tmp_path) as work:
            return [*cached_chain(work, links)]

    monkeypatch.setattr(resume, "_INTERVAL", interval or -1)
    assert run("Abc")[-1] == (3, "Abc", False)
    assert run("AbcD")[0] == ((1, "A", True) if interval else (3, "Abc", True))
    assert len([*tmp_path.glob("*.saved")]) == (2 if interval else 3)
    assert run("AbcD") == [(4, "AbcD", True)]
    assert run("AXcD")[:2] == [(1, "A", True), (2, "AX", False)]


def test_a_saved_part_is_not_kept_in_memory(tmp_path):
    with WorkFolder(tmp_path) as folder:
        folder.save("first", [part := Stored(np.arange(5))], [part])
        old = weakref.ref(part)
        folder.save("same", [part], [part])
        del part
        assert old() is None
        folder.save("second", [part := Stored(np.arange(3))], [part])
        assert [len(folder.load(key)[0].get()) for key in ("same", "second")] == [5, 3]


@pytest.mark.parametrize(("interval", "files"), [(1000, 0), (-1, 1)])
def test_a_disposable_folder_keeps_only_a_recent_link(interval, files, tmp_path, monkeypatch):
    monkeypatch.setattr(resume, "_INTERVAL", interval)
    links = [Link(lambda text, name=name: (text or "") + name, name) for name in "ABC"]
    for was_loaded in False, bool(files):
        with WorkFolder(Disposable(tmp_path)) as folder:
            assert [*cached_chain(folder, links)][-1] == (3, "ABC", was_loaded)
    assert len([*tmp_path.glob("*.saved")]) == files


@pytest.mark.parametrize(("interval", "is_kept"), [(1000, False), (-1, True)])
def test_a_disposable_folder_keeps_only_a_long_map(interval, is_kept, tmp_path, monkeypatch):
    monkeypatch.setattr(resume, "_INTERVAL", interval)
    for was_kept in False, is_kept:
        with WorkFolder(Disposable(tmp_path)) as folder:
            assert [*cached_map(folder, str.upper, "ab", None)] == [
                ("A", was_kept),
                ("B", was_kept),
            ]
