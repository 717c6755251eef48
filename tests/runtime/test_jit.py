import os
import subprocess
import sys
import time
from collections import namedtuple
from types import ModuleType

import numba
import numpy as np
import pytest

from senone.runtime import kernel_cache
from senone.runtime.jit import jit, jit_inline

CALLEE = """
from senone.runtime.jit import jit_inline

@jit_inline
def callee(x):
    return x + {}
"""
CALLER = """
from callee import callee
from senone.runtime.jit import jit

@jit
def caller(x):
    return 2 * callee(x)

print(caller(1), "cached" if caller.stats.cache_hits else "compiled")
"""
FACTOR = 2


def run_caller(folder, addend):
    (folder / "callee.py").write_text(CALLEE.format(addend))
    if not (script := folder / "caller.py").exists():
        script.write_text(CALLER)
    return run_script(script)


def run_script(script):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(script.parent / "cache")}
    return subprocess.check_output(
        [sys.executable, "-B", script], env=environment, text=True
    ).split()


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    assert run_caller(tmp_path, 1) == ["4", "compiled"]
    assert run_caller(tmp_path, 1) == ["4", "cached"]
    assert run_caller(tmp_path, 2) == ["6", "compiled"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def scaled(x):
    return FACTOR * x


def first(pair):
    return pair.a


def afresh(function, argument):
    """The result as in a new process, and whether it came from the cache."""
    return (kernel := jit(function))(argument), bool(kernel.stats.cache_hits)


def test_a_constant_from_another_file_counts(folder, monkeypatch):
    assert [afresh(scaled, 1), afresh(scaled, 1)] == [(2, False), (2, True)]
    monkeypatch.setitem(globals(), "FACTOR", 3)
    assert afresh(scaled, 1) == (3, False)


def test_the_order_of_a_tuples_fields_counts(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pairs", pairs := ModuleType("pairs"))
    for fields, expected in (("a b", (1, False)), ("b a", (2, False)), ("b a", (2, True))):
        pairs.Pair = namedtuple("Pair", fields, module="pairs")
        assert afresh(first, pairs.Pair(1, 2)) == expected


def test_kernels_count_no_references():
    """Numba's option `_nrt`."""
    with pytest.raises(numba.TypingError, match="NRT required"):
        jit(lambda size: np.zeros(size).sum())(3)


def test_the_dispatcher_asks_our_cache(folder):
    """Numba's `_cache` and `CompileResultCacheImpl`: one file where Numba says, and no index."""
    assert [afresh(scaled, 1), afresh(scaled, 1)] == [(2, False), (2, True)]
    assert [file.suffix for file in folder.rglob("*.nb?")] == [".nbc"]


def test_loading_starts_neither_the_compiler_nor_the_allocator(tmp_path):
    run_caller(tmp_path, 1)
    after = (
        "import sys, llvmlite.binding as llvm\n"
        "print(bool(llvm.address_of_symbol('NRT_MemInfo_alloc')), 'numba.np.linalg' in sys.modules)"
    )
    (tmp_path / "loader.py").write_text(f"import caller\n{after}")
    assert run_script(tmp_path / "loader.py")[1:] == ["cached", "False", "False"]


def test_only_kernels_that_python_calls_become_machine_code(folder):
    """Numba's `_numba_type_`, and the methods of its `JITCodeLibrary`."""
    inner, small = jit(scaled), jit_inline(lambda x: x + 1)

    @jit
    def outer(values):
        for index in range(len(values)):
            values[index] = small(inner(values[index]))

    outer(values := np.arange(100, dtype=np.float32))
    assert values.tolist() == [*range(1, 200, 2)]
    assert not inner.signatures and len([*folder.rglob("*.nbc")]) == 1
    assert " x float>" in outer.inspect_llvm(outer.signatures[0])  # One pass vectorises.
    assert inner(4) == 8


def test_the_cache_keeps_the_three_versions_that_were_last_used(folder, monkeypatch):
    def is_cached(factor):
        for file in folder.rglob("*.nbc"):  # A clock may be too coarse to order the calls.
            os.utime(file, (file.stat().st_mtime - 10,) * 2)
        monkeypatch.setitem(globals(), "FACTOR", factor)
        return [afresh(scaled, argument)[1] for argument in (1, 1.0)] == [True, True]

    assert [*map(is_cached, (1, 2, 3, 1, 4, 5))] == [False, False, False, True, False, False]
    assert len([*folder.rglob("*.nbc")]) == 3 * 2
    assert [*map(is_cached, (1, 4, 5, 3))] == [True, True, True, False]


def test_long_unused_files_go_if_they_are_ours(folder):
    afresh(scaled, 1)
    (used,) = folder.rglob("*.nbc")
    ours = [f"gone.kernel.{'a' * 32}.nbc", f".gone.kernel.{'b' * 32}.partial"]
    others = ["other.f-3.py312.1.nbc", "other.f-3.py312.nbi", "a.cpython-312.pyc", ".a.partial"]
    for file in (used, *map(used.with_name, ours + others)):
        file.touch()
        os.utime(file, (time.time() - 61 * 24 * 3600,) * 2)
    (recent := used.with_name(f"kept.kernel.{'c' * 32}.nbc")).touch()
    assert [afresh(scaled, 1), afresh(scaled, 1.0)] == [(2, True), (2, False)]
    names = {file.name for file in used.parent.iterdir()}
    assert names > {used.name, recent.name, *others} and not names & {*ours}


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_that_a_crash_cut_short_is_made_again(folder, share):
    afresh(scaled, 1)
    (file,) = folder.rglob("*.nbc")
    os.truncate(file, int(share * file.stat().st_size))
    assert [afresh(scaled, 1), afresh(scaled, 1)] == [(2, False), (2, True)]


def test_a_kernel_runs_though_it_cannot_be_saved(folder):
    afresh(scaled, 1)
    (file,) = folder.rglob("*.nbc")
    file.unlink()
    file.mkdir()
    assert afresh(scaled, 1) == (2, False)


def test_a_kernel_runs_where_no_cache_can_be_kept(caplog):
    # A function without a file has no folder for a cache, as in a read-only install.
    scope = {}
    exec("def double(x): return 2 * x", scope)
    kernel_cache._announce.cache_clear()
    assert jit(scope["double"])(4) == 8
    assert "set NUMBA_CACHE_DIR" in caplog.text


def test_log_zero_and_division_by_zero_follow_numpy():
    @jit
    def extremes(zero):
        return np.log(zero) == -np.inf, np.isinf(1 / zero)

    assert extremes(0.0) == (True, True)
