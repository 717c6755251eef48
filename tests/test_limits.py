"""The limits that docs/limits.md states."""

import bz2
import gzip
import io
import lzma
import re
from importlib import import_module
from pathlib import Path

import pytest

import senone
from senone import SenoneError
from senone.features import Branches, FrontEnd, Select
from senone.interop.htk.config import read_config
from senone.interop.htk.mmf import read_mmf
from senone.labels import mlf, read_alignments, read_textgrid
from senone.lexicon import read_lexicon
from senone.lm import load_lm
from senone.lm.grammar import read_grammar
from senone.runtime import compression, files
from senone.search.lattice import read_slf

PAGE = (Path(__file__).parents[1] / "docs" / "limits.md").read_text("utf-8")
ROWS = re.findall(r"(?m)^\|[^|]+\| ([^|]+) \| `([\w.]+)\.(\w+)(?:\[(.+)\])?` \|$", PAGE)
UNITS = {"hours": 3600, "GiB": 1 << 30, "MiB": 1 << 20, "MB": 10**6}
TEXT_READERS = [load_lm, read_lexicon, read_grammar, read_slf, read_alignments, read_textgrid]


def test_the_table_has_the_values_of_the_constants():
    assert len(ROWS) == PAGE.count("\n| ") - 1
    for shown, module, name, key in ROWS:
        value = getattr(import_module(f"senone.{module}"), name)
        value = value[key] if key else value
        numbers = [int(each.replace(",", "")) for each in re.findall(r"\d[\d,]*", shown)]
        stated = [number * UNITS.get(shown.split()[-1], 1) for number in numbers]
        assert stated == ([value[0], value[-1]] if isinstance(value, range) else [value]), name


@pytest.mark.parametrize("read", [*TEXT_READERS, senone.load, lambda path: read_mmf([path])])
def test_a_huge_file_is_refused_unread(read, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    monkeypatch.setattr(files, "_BLOCK", -2)  # A read of this size fails.
    (tmp_path / "huge").write_bytes(b"\n" * 1001)
    with pytest.raises(SenoneError, match="huge holds over"):
        read(tmp_path / "huge")


@pytest.mark.parametrize("read", TEXT_READERS)
def test_an_endless_line_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LONGEST_LINE", 1000)
    monkeypatch.setattr(files, "_BLOCK", 100)
    (tmp_path / "long").write_bytes(b"a b\n" + b"c" * 1001)
    with pytest.raises(SenoneError, match="long has a line of over"):
        read(tmp_path / "long")


@pytest.mark.parametrize("end", [b"\n", b"\r"])
def test_lines_are_measured_across_blocks(end, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LONGEST_LINE", 20)
    monkeypatch.setattr(files, "_BLOCK", 7)
    for start in range(8):
        before = b"a" * start + end
        fits, over = (io.BytesIO(before + (b"b" * length + end) * 9) for length in (20, 21))
        assert b"".join(files.read_blocks(fits, tmp_path)) == fits.getvalue()
        with pytest.raises(SenoneError, match="a line of over"):
            list(files.read_blocks(over, tmp_path))
        assert over.tell() < 40


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_a_file_that_unpacks_to_far_too_much_is_refused(suffix, packer, tmp_path, monkeypatch):
    (path := tmp_path / f"lm.{suffix}").write_bytes(packer.compress(b"\n" * 300_000))
    assert len(compression.read_unpacked(path)) == 300_000
    monkeypatch.setattr(compression, "FREE_GROWTH", 1000)
    with pytest.raises(SenoneError, match="unpacks to over 100 times"):
        load_lm(path)


def test_work_cannot_multiply_through_branches_or_included_files(tmp_path):
    with pytest.raises(SenoneError, match="ways through"):
        FrontEnd(steps=(Branches(((Select(0, 1),),) * 4),) * 5)
    for name, included in ("ab", "bc"):
        (tmp_path / name).write_text(f'#include "{included}"\n' * 6)
    (tmp_path / "c").write_text("NUMCEPS = 9\n")
    assert read_config(tmp_path / "b")["NUMCEPS"].value == 9
    with pytest.raises(SenoneError, match="too often"):
        read_config(tmp_path / "a")


def test_tables_of_yaml_cannot_multiply(tmp_path):
    lines = [f"t{n + 1}: &t{n + 1} {{<<: [*t{n}, *t{n}]}}" for n in range(12)]
    (tmp_path / "meta.yaml").write_text("\n".join(["t0: &t0 {a: 1}", *lines]))
    for name in ("final.mdl", "tree"):
        (tmp_path / name).touch()
    with pytest.raises(SenoneError, match=r"meta\.yaml is damaged"):
        senone.import_model(tmp_path)


def test_labels_are_found_at_once_where_speakers_share_file_names(tmp_path, monkeypatch):
    entries = (f'"{("*", "/data")[n % 2]}/s{n}/take.lab"\nw{n}\n.\n' for n in range(100))
    (tmp_path / "all.mlf").write_text("#!MLF!#\n" + "".join(entries))
    tried, matches = set(), mlf.Entry.matches
    monkeypatch.setattr(mlf.Entry, "matches", lambda e, path: tried.add(e.line) or matches(e, path))
    labels = mlf.MasterLabels(tmp_path / "all.mlf")
    assert [labels.find(f"/data/s{n}/take.wav")[0].label for n in (98, 99)] == ["w98", "w99"]
    assert len(tried) == 2
