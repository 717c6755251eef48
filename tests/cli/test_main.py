import os
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from spoken import contents, say, write

import senone.demo
from senone.cli import main

_HEAVY_MODULES_AFTER_HELP = """
import sys
from senone.cli import main
main(["--help"], standalone_mode=False)
for name in main.list_commands(None):
    main([name, "--help"], standalone_mode=False)
print("loaded:", *sorted({"numpy", "numba", "scipy", "rich", "soundfile"} & set(sys.modules)))
"""


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-c", _HEAVY_MODULES_AFTER_HELP]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.endswith("loaded:\n")
    assert all(f"  {name} " in output for name in main.list_commands(None))


def test_results_are_utf8_whatever_the_systems_encoding(tmp_path):
    (file := tmp_path / "text").write_text("a മലയാളം", "utf-8")
    (other := tmp_path / "hyp").write_text("a jɛ̃", "utf-8")
    command = [sys.executable, "-m", "senone", "score", file, other, "--pairs"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "മലയാളം" in output.decode()


@pytest.mark.parametrize(
    "line",
    [
        "trian",
        "train corpus",
        "train corpus -o m --jobs 0",
        "transcribe in -m m --channel 0",
        "transcribe - -m m -o talk.TextGrid",
        "lattice in -o talk.eaf",
        "align in -o out -m m --train",
        "align in -o out -m m --save-model n",
        "align in -o out --rules malayalam --language ml",
        "align in -o out -m m --format durations",
        "align in -o out -m m --format durations --hop 1/0",
    ],
)
def test_wrong_usage_has_status_2(cli, line):
    assert "Usage:" in cli(*line.split(), status=2).stderr


def test_the_demo_runs_twice_and_replaces_nothing(cli, monkeypatch):
    monkeypatch.setattr(senone.demo, "make_corpus", partial(senone.demo.make_corpus, utterances=4))
    first = cli("demo", "-o", "my demo").stdout
    commands = [shlex.split(line)[2:] for line in first.splitlines() if line.startswith("$ senone")]
    assert [words[0] for words in commands] == ["train", "transcribe", "score", "align"]
    scored = cli(*commands[2], "--overwrite").stdout
    assert "WER" in scored and scored in first
    assert first.endswith(Path("my demo/report.html").absolute().as_uri() + "\n")
    assert "<title>Alignments" in Path("my demo/report.html").read_text("utf-8")

    Path("my demo/lexicon.txt").write_text("the user's own")
    before = contents("my demo")
    assert "WER" in cli("demo", "-o", "my demo").stdout
    assert before.items() < contents("my demo").items()
    assert "cannot write" in cli("demo", "-o", "my demo/lexicon.txt", status=1).stderr


@pytest.mark.parametrize("job", ["align", "transcribe"])
def test_cached_kernels_load_without_numbas_array_library(job, model_file, tmp_path):
    """It brings SciPy's linear algebra, which would add a fifth to a short job."""
    audio = write(tmp_path / "a.wav", say())
    words = [job, str(audio), "-m", str(model_file), "-o", str(tmp_path / "out"), "--overwrite"]
    code = f"import sys, senone.cli; senone.cli.main({words}, standalone_mode=False)"
    code += "; print(*sys.modules)"
    for _ in range(2):  # The first may compile.
        done = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        )
    assert "numba" in done.stdout.split() and "numba.np.arraymath" not in done.stdout.split()
    assert "senone.scorers.hybrid" not in done.stdout.split()
    assert ("senone.search.decoding" in done.stdout.split()) == (job == "transcribe")
