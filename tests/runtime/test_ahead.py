"""Compiling ahead. To write the list of kernels anew: python tests/runtime/test_ahead.py"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from pkgutil import resolve_name

import pytest
from numba import types
from numba.np.numpy_support import as_dtype

from senone.runtime import ahead
from senone.runtime.parallel import using_jobs

SMALL = "senone.features.vad:_active_means"


def described(kind):
    """The inverse of `ahead.type_of`."""
    if isinstance(kind, types.BaseTuple):
        cls = getattr(kind, "instance_class", tuple)
        return {f"{cls.__module__}:{cls.__qualname__}": [*map(described, kind)]}
    if isinstance(kind, types.Array):
        return [described(kind.dtype), kind.ndim, kind.layout] + [True] * (not kind.mutable)
    return str(as_dtype(kind))


def print_kernels_of(command):
    """Those that it asks the cache for, if they can be found by name."""
    from senone.cli import main
    from senone.runtime.kernel_cache import KernelCache

    used, load = [], KernelCache.load_overload

    def noting(cache, signature, context):
        if "<" not in cache.name:
            used.append([cache.name, [*map(described, signature)]])
            assert tuple(map(ahead.type_of, used[-1][1])) == tuple(signature), cache.name
            assert resolve_name(cache.name)._cache is cache
        return load(cache, signature, context)

    KernelCache.load_overload = noting
    main([*command, "--jobs", "1"], standalone_mode=False)
    print(json.dumps(used))


def kernels_in_use(corpus, out):
    audio, model = min(corpus.glob("test/*/*.wav")), out / "model.senone"
    tuned = "--dev", corpus / "test"  # A corpus of any real size has speech to hold out.
    commands = [
        ["train", corpus / "train", "--lexicon", corpus / "lexicon.txt", *tuned, "-o", model],
        ["transcribe", corpus / "test", "-m", model, "-o", out / "words.txt"],
        ["align", audio, "-o", out / "aligned"],
    ]
    printed = (subprocess.check_output([sys.executable, __file__, *c]) for c in commands)
    return {c[0]: json.loads(p.splitlines()[-1]) for c, p in zip(commands, printed, strict=True)}


def test_the_list_is_up_to_date(synthetic, tmp_path):
    """Whether a few of the kernels run depends on the CPU, or on what the speech needs."""
    for job, used in kernels_in_use(synthetic, tmp_path).items():
        names, listed = dict(used).keys(), ahead.listed([job])
        assert len(names ^ dict(listed).keys()) <= len(names) // 8, __doc__
        assert all(kernel in used for kernel in listed if kernel[0] in names), __doc__


@pytest.fixture
def started(monkeypatch):
    processes, popen = [], subprocess.Popen

    def noting(*arguments, **options):
        processes.append(popen(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", noting)
    return processes


@pytest.mark.parametrize(("jobs", "count"), [(1, 0), (2, 1)])
def test_one_process_starts_if_it_may_and_ends_with_the_block(started, jobs, count):
    name = ahead.listed(["align"])[0][0]
    with using_jobs(jobs):
        ahead.missed(name)
        with ahead.compiling_ahead(["score"]):
            ahead.missed(name)
        with ahead.compiling_ahead(["align"]):
            ahead.missed("another:kernel")
            assert not started
            ahead.missed(name)
            ahead.missed(name)
    assert [process.returncode is not None for process in started] == [True] * count


def test_the_command_goes_on_if_no_process_can_start(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    with using_jobs(2), ahead.compiling_ahead(["align"]):
        ahead.missed(ahead.listed(["align"])[0][0])


def test_the_process_ends_when_its_input_does(started, monkeypatch, tmp_path):
    """As when the command is killed."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with using_jobs(2), ahead.compiling_ahead(["train"]):
        ahead.missed(ahead.listed(["train"])[0][0])
        started[0].stdin.close()
        assert started[0].wait() == 0 and not any(tmp_path.rglob("*.nbc"))


def test_what_is_compiled_ahead_is_found_and_wrong_entries_are_passed_over(tmp_path):
    right = next(kernel for kernel in ahead.listed(["align"]) if kernel[0] == SMALL)
    wrong = [[SMALL, ["int64"]], ["senone.gone:kernel", []]]
    (tmp_path / "list.json").write_text(json.dumps({"job": [right, *wrong]}))
    compiling = (
        "from senone.runtime import ahead\n"
        "ahead.KERNELS = ahead.Path('list.json')\n"
        "ahead._compile(['job'])"
    )
    using = (
        "import numpy as np\n"
        "from senone.features import vad\n"
        "vad.speech_level(np.ones(9, 'f'), np.ones(9, 'f'), 0.01)\n"
        "assert vad._active_means.stats.cache_hits"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for code in compiling, using:
        subprocess.check_call([sys.executable, "-c", code], cwd=tmp_path, env=environment)


def write_list():
    from senone.demo import make_corpus

    with tempfile.TemporaryDirectory() as folder:
        make_corpus(folder, utterances=16)
        jobs = kernels_in_use(Path(folder), Path(folder))
    lines = {job: ",\n".join(map(json.dumps, kernels)) for job, kernels in jobs.items()}
    text = ",\n".join(f'"{job}": [\n{kernels}\n]' for job, kernels in lines.items())
    ahead.KERNELS.write_text(f"{{\n{text}\n}}\n", newline="\n")


if __name__ == "__main__":
    print_kernels_of(sys.argv[1:]) if sys.argv[1:] else write_list()
