"""No command replaces what it reads, leaves old results among new ones, or needs its streams."""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from corpus_files import fill

from senone.labels import read_textgrid

POSIX = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and descriptors")
POINTS = """"ooTextFile" "TextGrid" 0 1 <exists> 1 "TextTier" "tones" 0 1 1 0.5 "H*"\n"""


@pytest.fixture
def inputs(synthetic, model_file, cli, tmp_path):
    """One input of each kind in the working directory. The recording is `c/a.wav`."""
    audio = min(synthetic.glob("test/*/*.wav"))
    text = audio.with_suffix(".lab").read_text("utf-8").strip()
    files = {
        "c/a.wav": audio,
        "c/a.lab": text,
        "m.senone": model_file,
        "lexicon.txt": synthetic / "lexicon.txt",
        "list.csv": ["audio,text", f"c/a.wav,{text}"],
        "k/wav.scp": ["a ../c/a.wav", "untranscribed ../b.wav"],
        "k/text": [f"a {text}"],
        "b.wav": audio,
        "text.txt": [text],
        "rules.txt": "a -> a\n",
        "recipe.toml": '[[stages]]\ntype = "monophones"\n',
        "lm.toml": "",
        "words.jsgf": [text],
    }
    fill(tmp_path, files)
    cli("lm", "train", "text.txt", "-o", "lm.arpa")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "victims"),
    [
        ("transcribe c/a.wav -m m.senone", "c/a.wav c/a.lab m.senone"),
        (
            "transcribe c -m m.senone --lexicon lexicon.txt --lm lm.arpa",
            "c/a.wav lexicon.txt lm.arpa",
        ),
        ("transcribe list.csv -m m.senone --grammar words.jsgf", "c/a.wav list.csv words.jsgf"),
        ("train k --recipe recipe.toml", "k/text k/wav.scp c/a.wav b.wav recipe.toml"),
        ("train c --rules rules.txt --dev list.csv --text text.txt", "rules.txt list.csv text.txt"),
        ("adapt c -m m.senone", "m.senone c/a.lab"),
        ("inspect m.senone", "m.senone"),
        ("lm train c --settings lm.toml", "c/a.lab lm.toml"),
        ("lm prune lm.arpa --size 50", "lm.arpa"),
        ("lm convert lm.arpa", "lm.arpa"),
        ("lm mix lm.arpa --weight 1", "lm.arpa"),
    ],
)
def test_no_input_is_replaced(inputs, cli, command, victims):
    before = contents(inputs)
    for victim in victims.split():
        result = cli(*command.split(), "-o", victim, "--overwrite", status=1)
        assert f"{Path(victim)} is an input" in result.output
    assert contents(inputs) == before


@POSIX
@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("transcribe c -m m.senone -o out/../out/hyp", "hyp"),
        ("align c -m m.senone --format ctm -o out", "a.ctm"),
        ("align c -m m.senone -o other --report out/page.html", "page.html"),
        ("features c -o out", "a.npy"),
        ("score c k/text --report out/page.html", "page.html"),
    ],
)
def test_an_input_is_known_under_any_name(inputs, cli, link, command, output):
    (inputs / "out").mkdir()
    link(inputs / "c/a.lab", inputs / "out" / output)
    before = contents(inputs)
    assert "is an input" in cli(*command.split(), "--overwrite", status=1).output
    assert contents(inputs) == before


@POSIX
def test_earlier_results_beside_the_inputs_are_replaced_and_keep_their_modes(inputs, cli):
    outputs = [inputs / name for name in ("c/a.TextGrid", "c/a.json", "b.txt", "lat/b.slf.gz")]
    for again in (False, True):
        cli(
            *[
                "align",
                "c",
                "-m",
                "m.senone",
                "-o",
                "c",
                "--format",
                "textgrid",
                "--format",
                "json",
                "--overwrite",
            ]
        )
        cli(
            *[
                "transcribe",
                "b.wav",
                "-m",
                "m.senone",
                "-o",
                "b.txt",
                "--lattices",
                "lat",
                "--overwrite",
            ]
        )
        for path, mode in zip(outputs, (0o600, 0o664, 0o444, 0o640), strict=True):
            assert (path.stat().st_mode & 0o777 == mode) or not again
            path.chmod(mode)


@pytest.mark.parametrize("folder", ["c", "notes"])
@pytest.mark.parametrize("grid", [POINTS, {"ann": []}, {"words": [(0, 1, "mine")]}])
def test_a_users_textgrid_survives(inputs, cli, folder, grid):
    before = contents(fill(inputs, {f"{folder}/a.TextGrid": grid}))
    result = cli("align", "c", "-m", "m.senone", "-o", folder, "--overwrite", status=1)
    assert "tiers of your own" in result.output
    assert contents(inputs) == before


def test_old_lattices_go_and_other_files_stay(inputs, cli):
    transcribe = ["-m", "m.senone", "--lattices", "lat", "--overwrite"]
    cli("transcribe", "b.wav", *transcribe)
    fill(inputs, {"lat/notes.txt": "mine"})
    cli("transcribe", "c", *transcribe)
    assert sorted(path.name for path in (inputs / "lat").iterdir()) == ["a.slf.gz", "notes.txt"]
    result = cli("lattice", "lat", "-o", "hyp", "--lattices", "lat", "--overwrite", status=1)
    assert "is an input" in result.output
    (inputs / "lat/htk.slf.gz").write_bytes(gzip.compress(b"VERSION=1.0\nN=0 L=0\n"))
    before = contents(inputs)
    assert "htk.slf.gz would be mixed" in cli("transcribe", "b.wav", *transcribe, status=1).output
    assert contents(inputs) == before


def test_a_textgrid_divides_a_recording_only_if_it_is_asked_to(inputs, cli):
    fill(inputs, {"b.TextGrid": {"ann": [(0.2, 0.9, "x")], "bo": [(1.0, 1.5, "y")]}})

    def ids(*arguments):
        lines = cli("transcribe", *arguments, "-m", "m.senone").stdout.splitlines()
        return [line.split()[0] for line in lines]

    assert ids("b.wav") == ["b"]
    assert ids("b.wav", "--tier", "bo") == ["b-0001"]
    assert ids("b.TextGrid") == ["b-0001", "b-0002"]
    cli("transcribe", "b.wav", "--tier", "cy", "-m", "m.senone", status=1)
    cli("features", "b.wav", "-o", "whole")
    assert [path.name for path in (inputs / "whole").iterdir()] == ["b.npy"]


@POSIX
@pytest.mark.parametrize(
    "command",
    [
        "transcribe c -m m.senone -o loop",
        "transcribe c -m m.senone --lattices loop",
        "transcribe loop -m m.senone",
        "align c -m m.senone -o loop",
        "align c -m m.senone -o loop/below",
        "features c -o loop",
        "lm train text.txt -o loop",
        "export m.senone -o loop",
    ],
)
def test_a_loop_of_links_is_named(inputs, cli, command):
    (inputs / "loop").symlink_to("loop")
    assert "loop" in cli(*command.split(), "--overwrite", status=1).output


@POSIX
def test_a_loop_of_links_costs_a_corpus_nothing_else(inputs, cli):
    (inputs / "c/loop.wav").symlink_to("loop.wav")
    assert cli("transcribe", "c", "-m", "m.senone", status=3).stdout.startswith("a ")


@POSIX
@pytest.mark.parametrize("streams", ["2>&-", "<&- >&- 2>&-", "2>&0"])
def test_results_are_written_without_standard_streams(inputs, streams):
    reader, broken = os.pipe()  # The shell gets it as its descriptor 0.
    os.close(reader)
    line = f'"$0" -m senone align c -m m.senone -o out {streams}'
    shell = [shutil.which("sh"), "-c", line, sys.executable]
    assert subprocess.run(shell, stdin=broken, check=False).returncode == 0
    os.close(broken)
    assert read_textgrid(inputs / "out/a.TextGrid")["words"]
