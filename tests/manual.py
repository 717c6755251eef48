"""Running a page of the manual as a reader would: each block in turn, in one folder.

| Fence                  | What is done with it                                                |
| `sh`                   | each line is run, and must exit with 0                              |
| `python`               | it is run, with the names that the page's earlier blocks defined    |
| `toml`                 | it is saved under the name in its first line, `# NAME`              |
| `jsgf`, `rules`        | it is saved as phone.jsgf or my.rules                               |
| `text`, `json`, `csv`  | nothing: it shows output or the form of a file, and has no commands |
"""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
GENERATED = [f"docs/reference/{name}.md" for name in ("commands", "settings", "api")]
PAGES = [
    path.relative_to(ROOT).as_posix()
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
]
WRITTEN = [page for page in PAGES if page not in [*GENERATED, "CHANGELOG.md"]]
SAVED_AS = {"jsgf": "phone.jsgf", "rules": "my.rules"}
SHOWN = ("text", "json", "csv")
# These act on the checkout, so CI and the benchmarks' own tests run them.
_ON_THE_CHECKOUT = re.compile(
    r"(\w+=\S+ )*(\.venv/bin/)?(pip install|make|pytest|\.ci/run|git clone|python benchmarks/)"
)


def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text("utf-8"))


def fences(page):
    return [token for token in tokens(page) if token.type in ("fence", "code_block")]


def blocks(page, *languages):
    return [fence.content for fence in fences(page) if fence.info in languages]


def lines_of(block):
    """The commands of a shell block, without comments."""
    lines = re.sub(r"\s*\\\n\s*", " ", block).splitlines()
    return [text for line in lines if (text := re.split(r"(?:^|\s)#", line)[0].strip())]


def run_page(page, cli, names=None, provide=lambda text: None):
    """Return the names that it defined. `provide` sees each line or Python block before it runs."""
    names = {"__name__": "__main__", **(names or {})}
    for fence in fences(page):
        if fence.info == "python":
            provide(fence.content)
            exec(compile("\n" * (fence.map[0] + 1) + fence.content, ROOT / page, "exec"), names)
        elif fence.info == "sh":
            for line in lines_of(fence.content):
                provide(line)
                run_line(line, cli)
        elif fence.info == "toml":
            name = re.match(r"# (\S+\.toml)\b", fence.content)
            assert name, f"{page}:{fence.map[0] + 1}: begin with `# NAME.toml`"
            Path(name[1]).write_text(fence.content, "utf-8")
        elif fence.info in SAVED_AS:
            Path(SAVED_AS[fence.info]).write_text(fence.content, "utf-8")
        else:
            assert fence.info in SHOWN, f"{page}:{fence.map[0] + 1}: what kind of block is it?"
    return names


def run_line(line, cli):
    """A plain `senone` command runs in this process, which is quicker; any other in a shell."""
    if _ON_THE_CHECKOUT.match(line):
        _check_names(line)
    elif line.startswith("senone ") and not re.search(r"[|<>&*$;]", re.sub("'.*?'", "", line)):
        cli(*shlex.split(line)[1:])
    else:
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        command = ["bash", "-o", "pipefail", "-c", line]
        subprocess.run(command, check=True, env=os.environ | {"PATH": path})


def _check_names(line):
    """Its targets, extras and files exist."""
    targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text("utf-8"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert set(re.findall(r"\bmake ([\w-]+)", line)) <= set(targets), line
    for extras in re.findall(r"pip install .*?\[([\w,]+)\]", line):
        assert set(extras.split(",")) <= project["optional-dependencies"].keys(), line
    for name in re.findall(r"(?:benchmarks|tests|\.ci)/[\w/.-]+", line):
        assert (ROOT / name).exists(), line
