"""The manual is true: its examples run, what it names exists, and its reference is the code's."""

import ast
import json
import re
import runpy
import shlex
import shutil
import socket
import tomllib
from contextlib import chdir
from dataclasses import fields
from itertools import islice
from pathlib import Path

import click
import numpy as np
import pytest
import test_guides
from labelled import write_timit
from manual import GENERATED, PAGES, ROOT, SHOWN, WRITTEN, blocks, fences, run_page, tokens
from spoken import say, small_corpus, write

import senone
import senone.demo
from senone.cli import main

MOST_WORDS = 25_000
SCRIPTS = sorted(path.name for path in ROOT.glob("examples/*.py"))


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*arguments):
        pytest.fail(f"an example tried to use the network: {arguments}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


def inline(page, *kinds):
    return [child for t in tokens(page) for child in t.children or () if child.type in kinds]


@pytest.mark.parametrize("page", WRITTEN)
def test_commands_and_options_in_the_text_exist(page):
    for code in (code.content for code in inline(page, "code_inline")):
        command, words = main, code.split()[1:] if code.startswith("senone ") else []
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(None, words.pop(0))
            assert command, code
        options = {
            name for option in command.params for name in option.opts + option.secondary_opts
        }
        assert {word for word in words if re.match("--?[a-z]", word)} <= {"--help", *options}, code


@pytest.mark.parametrize("page", WRITTEN)
def test_no_command_hides_in_a_block_that_is_not_run(page):
    assert not [block for block in blocks(page, *SHOWN) if re.search(r"(?m)^\W*senone ", block)]


def anchors(page):
    parts = tokens(page)
    titles = (parts[n + 1].content for n, t in enumerate(parts) if t.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_work_in_the_repository(page):
    links = {
        link.attrs.get("href") or link.attrs["src"] for link in inline(page, "link_open", "image")
    }
    targets = {}
    for name, _, anchor in (link.partition("#") for link in links if "://" not in link):
        targets.setdefault((ROOT / page).parent / name if name else ROOT / page, set()).add(anchor)
    for target, wanted in targets.items():
        assert target.exists(), target
        assert wanted == {""} or not wanted - {"", *anchors(target)}, target


@pytest.mark.parametrize("page", WRITTEN)
def test_files_of_code_exist(page):
    code = " ".join([code.content for code in inline(page, "code_inline")] + blocks(page, "sh"))
    pattern = r"(?<![\w/.-])(?:[\w/]+\.(?:py|ipynb)|(?:studies|models)/[\w-]+\.toml)\b"
    for name in re.findall(pattern, code):
        homes = (ROOT, ROOT / "src/senone", ROOT / "benchmarks")
        assert any((home / name).exists() for home in homes), name


def test_every_page_is_in_the_navigation():
    navigation = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]["nav"]
    listed = [f"docs/{name}" for name in re.findall(r"[\w/-]+\.md", str(navigation))]
    assert sorted(listed) == sorted(page for page in PAGES if page.startswith("docs/"))


def test_the_manual_is_short():
    """Words of prose and of tables count, and not code blocks or the generated reference."""
    texts = (t.content for page in WRITTEN for t in tokens(page) if t.type == "inline")
    assert sum(len(text.split()) for text in texts) < MOST_WORDS


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(ROOT / "docs/reference/generate.py"))


def test_the_reference_is_up_to_date(generator):
    pages = {f"docs/reference/{name}": text for name, text in generator["pages"]().items()}
    assert [*pages] == GENERATED
    stale = [page for page, text in pages.items() if (ROOT / page).read_text("utf-8") != text]
    assert not stale, "run `make docs`"


def test_every_setting_is_explained(generator):
    classes = [cls for section in generator["setting_tables"]().values() for cls in section]
    settings = [(cls, field.name) for cls in classes for field in fields(cls) if field.init]
    assert len(settings) > 200
    assert not [setting for setting in settings if not generator["meaning"](*setting)]


@pytest.fixture(scope="module")
def workspace(synthetic, model_file, tmp_path_factory):
    """The files that pages and scripts take for granted."""
    with chdir(folder := tmp_path_factory.mktemp("workspace")):
        small_corpus(synthetic, "recordings", ["ben", "dan"])
        shutil.copy(write("new/ken/talk.wav", say()), folder)
        write("new/jo/other.wav", say("take the red cup"))
        shutil.copy(synthetic / "lexicon.txt", folder)
        shutil.copy(model_file, "my.senone")
        write_timit("TIMIT", sentences=6)
        for name, seed in (("text.txt", 0), ("held-out.txt", 1), ("news.txt", 2)):
            lines = enumerate(islice(senone.demo.sentences(seed), 300))
            Path(name).write_text("".join(f"{line}\n" + "\n" * (n % 10 == 9) for n, line in lines))
        for line in (
            "lm train news.txt -o news.arpa",
            "transcribe new -m my.senone -o hyp.txt",
            "transcribe new -m my.senone -o other.txt --lm news.arpa",
            "align new -m my.senone -o aligned",
            "align new -m my.senone -o labelled --no-adapt",
        ):
            assert not main(line.split(), standalone_mode=False)
    shutil.copytree(ROOT / "studies", folder / "studies")
    return folder


@pytest.fixture
def files(cli, workspace, synthetic, monkeypatch):
    """In the current folder. The demo's corpus is the tests' own, which is smaller."""
    shutil.copytree(workspace, ".", dirs_exist_ok=True)
    monkeypatch.setattr(senone.demo, "make_corpus", lambda to: shutil.copytree(synthetic, to))


@pytest.mark.parametrize("page", [p for p in WRITTEN if p not in test_guides.PAGES and fences(p)])
def test_the_page_runs(page, cli, files):
    """Any page runs here, unless test_guides.py has it."""
    run_page(page, cli)


def test_the_walk_through_the_tree_in_the_model_file_finds_the_senone(cli, files, trained):
    names = run_page("docs/model-format.md", cli)
    assert [names["senone"]] == trained.acoustic.tree.senones(np.array([names["context"]])).tolist()


# What a script must print; any other must print something.
OUTPUTS = {
    "align_words.py": r"(?s)please .* window ",
    "live_audio.py": r"\d  please move .* window\n",
    "own_language_model.py": r"^please move .* window\n",
    "own_stage.py": r"(x[124]\.0: WER [\d.]+%, log likelihood -[\d.]+\n){3}",
    "sweep.py": r"p = [01]\.\d+",
    "train_and_score.py": r"WER [\d.]+% of 12 words\n  jo: .*\n  ken: ",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_script_runs_as_its_docstring_says(name, files, monkeypatch, capsys):
    script = ROOT / "examples" / name
    usage = ast.get_docstring(ast.parse(script.read_text("utf-8"))).splitlines()[-1]
    python, path, *arguments = shlex.split(usage)
    assert (python, path) == ("python", f"examples/{name}")
    shutil.copytree("recordings", "speech/train")
    shutil.copytree("new", "speech/test")
    monkeypatch.setattr("sys.argv", [path, *arguments])
    runpy.run_path(str(script), run_name="__main__")
    assert re.search(OUTPUTS.get(name, r"\S"), capsys.readouterr().out)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.name)
def test_the_notebook_runs_and_is_stored_without_outputs(path, tmp_path, monkeypatch):
    import matplotlib.pyplot as plt

    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {"__name__": "__main__"}
    for cell in json.loads(path.read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            assert not cell["outputs"] and cell["execution_count"] is None
            exec("".join(cell["source"]), names)
    assert plt.get_fignums() and not any(tmp_path.iterdir())
    plt.close("all")
