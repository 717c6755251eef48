"""The manual is true: its examples run, and its commands, imports and links exist."""

import ast
import re
import shlex
import shutil
import socket
import subprocess
import tomllib
from contextlib import chdir
from copy import copy
from functools import partial
from itertools import islice
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt
from spoken import TEXT, audio, say, small_corpus, write

import senone
import senone.demo
import senone.training
from senone import lm
from senone.cli import main
from senone.experiments import load_experiment
from senone.training import load_recipe

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md")),
]
# The examples of these pages run on the files of `workspace`; the others need corpora or tools.
RUN = """
    alignment api confidences corpora decoders elan estimation experiments features formats g2p
    grammars language-models lattices lexicons mixtures reports scoring search streaming
    speakers studies/dimension subtitles training transcribing tying units word-pieces
""".split()  # noqa: SIM905
# Nor do lines run that fetch, pipe, need a real corpus, or only show the form of a command.
NOT_RUN = re.compile(
    r"[|<:]|\b[A-Z]{3,}\b|download|--scheduler|--config|an4|malayalam|digits/|\.stm"
)
ALIASES = {
    "recordings": "corpus train field",
    "new": "dev test new-voice talks calls digits corpus/dev",
    "aligned": "labelled",
    "my.senone": "model.senone m.senone english.senone",
    "talk.wav": "call.wav reply.wav book.mp3 film.mp4",
    "aligned/ken/talk.TextGrid": "talk.TextGrid",
    "news.arpa": "large.arpa general.arpa medical.arpa",
    "text.txt": "held-out.txt notes.txt",
    "hyp.txt": "other.txt",
    "words.txt": "terms.txt",
}
BESIDE = {"book.mp3": "book.txt", "film.mp4": "film.srt"}


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*arguments):
        pytest.fail(f"an example tried to use the network: {arguments}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)


def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))


def blocks(page, *languages):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info in languages]


def inline(page, kind):
    return [child for t in tokens(page) for child in t.children or () if child.type == kind]


def lines_of(block):
    """Without their comments, which follow a `#` or two spaces."""
    lines = re.sub(r"\s*\\\n\s*", " ", block).splitlines()
    return [text for line in lines if (text := re.split("(?:^| )#|  ", line.strip())[0].strip())]


def commands_in(text):
    """The words after each `senone` that starts a command, with optional parts taken as given."""
    found = re.findall(r"(?:^|\| |&& |\$ )senone (.*?)(?= [|<>&]|$)", text)
    return [shlex.split(re.sub(r"[\[\]]|\.\.\.", "", each)) for each in found]


def resolved(words):
    command = main
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name, *words = words
        command = command.get_command(None, name)
        assert command, f"there is no command {name}"
    return command, words


def parse(command, words):
    """Without the options' callbacks, which act: one of them connects to a cluster."""
    parameters = [copy(each) for each in command.params]
    for each in parameters:
        each.callback = None
    click.Command(command.name, params=parameters).make_context("senone", words)


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_options_exist(page):
    for line in (line for block in blocks(page, "", "sh") for line in lines_of(block)):
        for command, words in map(resolved, commands_in(line)):
            try:
                parse(command, words)
            except click.BadParameter as error:  # A name in capitals stands for any value.
                assert re.search(r"'[A-Z|]+'", error.message), f"{line}: {error.format_message()}"
    for code in inline(page, "code_inline"):
        for command, words in map(resolved, commands_in(code.content)):
            options = {
                "--help",
                *(name for each in command.params for name in each.opts + each.secondary_opts),
            }
            assert {word for word in words if re.match("--?[a-z]", word)} <= options, code.content


@pytest.mark.parametrize("page", PAGES)
def test_imports_and_settings_exist(page, tmp_path):
    for block in blocks(page, "python"):
        for node in ast.walk(ast.parse(block)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("senone"):
                exec(ast.unparse(node), {})
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "senone":
                assert hasattr(senone, node.attr), node.attr
    for block in blocks(page, "toml"):
        names, file = tomllib.loads(block).keys(), tmp_path / "example.toml"
        file.write_text(block, "utf-8")
        if names & {"grid", "systems", "comparisons"}:
            load_experiment(file)
        elif "stages" in names:
            load_recipe(file)


def anchors(path):
    found = tokens(path)
    titles = (found[n + 1].content for n, t in enumerate(found) if t.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_files_exist(page):
    for link in (each.attrs["href"] for each in inline(page, "link_open")):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = (ROOT / page).parent / name if name else ROOT / page
            assert target.exists() and (not anchor or anchor in anchors(target)), link
    code = [each.content for each in inline(page, "code_inline")] + blocks(page, "", "sh")
    for name in re.findall(
        r"(?<![\w/-])(?:[\w/]+\.py|(?:studies|models)/[\w-]+\.toml)\b", " ".join(code)
    ):
        homes = (ROOT / "src", ROOT / "benchmarks", ROOT / "tests")
        assert (ROOT / name).exists() or any(any(home.rglob(name)) for home in homes), name


def test_the_tutorial_runs_as_written(cli):
    names = {}
    for block in (t for t in tokens("docs/tutorial.md") if t.type == "fence"):
        if block.info == "python":
            exec(block.content, names)
        elif block.info == "toml":
            Path(block.content.split()[1]).write_text(block.content, "utf-8")
        else:
            for program, *words in map(shlex.split, lines_of(block.content)):
                if program == "senone":
                    cli(*words)
                else:
                    subprocess.run([program, *words], check=True)
    assert senone.score("speech/test", "final.txt").wer < 8
    for name in (each.content for each in inline("docs/tutorial.md", "code_inline")):
        assert Path(name).exists() or not re.search(r"^speech/|\.html$", name), name


@pytest.fixture(scope="module")
def workspace(synthetic, model_file, tmp_path_factory):
    """The files that examples take for granted."""
    folder = tmp_path_factory.mktemp("workspace")
    small_corpus(synthetic, folder / "recordings", ["ben", "dan"])
    shutil.copy(write(folder / "new/ken/talk.wav", say()), folder)
    write(folder / "new/jo/other.wav", say("take the red cup"))
    shutil.copy(synthetic / "lexicon.txt", folder)
    shutil.copy(model_file, folder / "my.senone")
    sentences = enumerate(islice(senone.demo.sentences(), 300))
    texts = {
        "text.txt": "".join(f"{line}\n" + "\n" * (n % 10 == 9) for n, line in sentences),
        "book.txt": "CHAPTER I\n\nPlease move the green box behind the window.\n",
        "film.srt": f"1\n00:00:03,000 --> 00:00:05,000\n<i>{TEXT}</i>\n",
        "words.txt": "two\nthree\n",
        "phone.jsgf": next(each for each in blocks("docs/grammars.md", "") if "#JSGF" in each),
        "mine.toml": blocks("docs/features.md", "toml")[0],
        "sizes.toml": blocks("docs/experiments.md", "toml")[0],
    }
    with chdir(folder):
        for name, text in texts.items():
            Path(name).write_text(text, "utf-8")
        for line in (
            "lm train text.txt -o news.arpa",
            "transcribe new -m my.senone -o hyp.txt --lattices lattices",
            "align new -m my.senone -o aligned",
            "transcribe talk.wav -m my.senone -o talk.eaf",
        ):
            assert not main(line.split(), standalone_mode=False)
    return folder


def provide(workspace, text):
    """Copy in those of the workspace's files that `text` names, under any of their names."""
    sources = {alias: name for name, aliases in ALIASES.items() for alias in aliases.split()}
    names = re.findall(r"\w[\w./-]*\w", text)
    for name in [*names, *(BESIDE[name] for name in names if name in BESIDE)]:
        source = workspace / sources.get(name, name)
        if source.exists() and not Path(name).exists():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, name)


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in RUN)])
def test_examples_run(page, cli, workspace, trained, monkeypatch):
    monkeypatch.setattr(senone.demo, "make_corpus", partial(senone.demo.make_corpus, utterances=2))
    names = {name: getattr(senone.training, name) for name in senone.training.__all__}
    names |= {"senone": senone, "model": trained, "samples": say().samples, "duration": 9.0}
    names |= {
        "microphone": [say(rate=44100).samples],
        "alignments": [trained.align(audio(say()), TEXT)],
    }
    names |= dict.fromkeys(["general", "medical"], lm.load_lm(workspace / "news.arpa"))
    for block in (t for t in tokens(page) if t.type == "fence"):
        if block.info == "python":
            provide(workspace, block.content)
            exec(block.content, names)
        for line in lines_of(block.content) if block.info in ("", "sh") else ():
            for words in () if NOT_RUN.search(line) else commands_in(line):
                provide(workspace, line)
                replaces = any(each.name == "overwrite" for each in resolved(words)[0].params)
                cli(*words, *["--overwrite"] * replaces)
