"""From `pip install` to the first TextGrid, and whether read-only installs do each main job.

    python benchmarks/install.py CORPUS [--jobs]

`--jobs` tries the jobs instead: from a wheel and from a git URL, with no extra and with `all`.
CORPUS is English speech: a folder for each speaker, with X.lab beside X.wav. A little of it is
used. The git URL installs the last commit. As root, the commands run as the user `nobody`, on the
system's Python. The time to install includes fetching from whatever index pip is set to use.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import BLAS_PINS, print_table

ROOT = Path(__file__).resolve().parents[1]
SPEAKERS, RECORDINGS = 6, 8
JOBS = [
    "check ../corpus",
    "train ../corpus -o my.senone",
    "transcribe ../corpus -m my.senone -o words",
    "score ../corpus words",
    "align ../corpus -m my.senone -o aligned",
    "align ../corpus -o built-in --format vtt --format clips --report built-in.html",
    "segment {audio} -o talk.eaf",
    "transcribe talk.eaf -m my.senone -o draft.eaf",
    "search ../corpus -m my.senone --words ../terms.txt -o hits.csv",
    "adapt ../corpus -m my.senone -o adapted.senone",
    "export my.senone --format htk -o htk",
]
JOBS_OF_ALL = ["demo", "train ../corpus --recipe ../network.toml -o network.senone"]
NETWORK = 'stages = [{ type = "monophones" }, { type = "hybrid", epochs = 0.05 }]'
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
PYTHON = shutil.which("python3", path=os.defpath) if NOBODY else sys.executable
PIP = [sys.executable, "-m", "pip"]
# Nothing may lead a command to this checkout, or to kernels that are already compiled.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("PYTHON", "NUMBA_", "XDG_", *BLAS_PINS))
}


def call(*command, env=ENVIRONMENT, **options):
    """The seconds that a command took, and its messages."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=False, **options)
    if done.returncode not in (0, 3):  # With 3, a job is done, and lists what it left out.
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start, done.stderr


def installed(folder, source):
    """The seconds that pip takes to fill a new environment, with no cache of its own."""
    call(PYTHON, "-m", "venv", "--without-pip", folder)
    seconds, _ = call(*PIP, "--python", folder, "install", "--no-cache-dir", source, cwd=folder)
    call("chmod", "-R", "a+rX,a-w", folder)
    return seconds


class User:
    """One who cannot write in the install, and has never run it."""

    def __init__(self, install, folder):
        self.install, self.folder = install, folder
        folder.mkdir()
        folder.chmod(0o777)
        self._options = {"cwd": folder, "env": ENVIRONMENT | {"HOME": str(folder)}, **NOBODY}
        (package,) = install.glob("lib/*/site-packages/senone")
        call("test", "!", "-w", package, "-a", "!", "-w", install, **self._options)

    def senone(self, line):
        return call(self.install / "bin/senone", *line.split(), **self._options)

    def works(self, jobs):
        """How many jobs were done, and how many kernels were kept."""
        recordings = sorted(self.folder.parent.glob("corpus/*/*.wav"))
        for line in jobs:
            self.senone(line.format(audio=recordings[0]))
        words = (self.folder / "words").read_text("utf-8").splitlines()
        grids = [*self.folder.glob("aligned/*/*.TextGrid")]
        if not sum(" " in line for line in words) == len(grids) == len(recordings):
            sys.exit(f"{self.folder.name}: some recordings have no words or no TextGrid")
        return len(jobs), len([*self.folder.rglob("*.nbc")])


def copy_a_little(corpus, folder):
    for speaker in sorted(filter(Path.is_dir, corpus.iterdir()))[:SPEAKERS]:
        (folder / speaker.name).mkdir(parents=True)
        for audio in sorted(speaker.glob("*.wav"))[:RECORDINGS]:
            for file in (audio, audio.with_suffix(".lab")):
                shutil.copyfile(file, folder / speaker.name / file.name)
    (folder.parent / "terms.txt").write_text("there\nlittle\n", "utf-8")
    (folder.parent / "network.toml").write_text(NETWORK, "utf-8")
    call("chmod", "-R", "a+rX", folder.parent)


def first_minute(work, wheel):
    install = installed(work / "wheel", wheel)
    audio = min(work.glob("corpus/*/*.wav"), key=lambda path: abs(path.stat().st_size - 160_000))
    user, line = User(work / "wheel", work / "new"), f"align ../{audio.relative_to(work)} -o"
    (first, _), (_, messages) = user.senone(f"{line} first"), user.senone(f"{line} second")
    if "Compiling" in messages or not any(user.folder.glob("first/*.TextGrid")):
        sys.exit(f"the first run left no kernels or no TextGrid:\n{messages}")
    training, _ = User(work / "wheel", work / "other").senone(JOBS[1])
    return [f"{seconds:.1f}" for seconds in (install, first, training)]


def read_only(work, wheel):
    """Two at a time, since compiling takes one core."""

    def row(source, extra):
        git = "git+" + ROOT.as_uri().replace("///", "//localhost/")  # Older pips want a host.
        name, url = f"{source}-{extra}", {"wheel": wheel.as_uri(), "git": git}
        installed(work / name, f"senone{'[all]' * (extra == 'all')} @ {url[source]}")
        user = User(work / name, work / f"{name}-user")
        return source, extra, *user.works(JOBS + JOBS_OF_ALL * (extra == "all"))

    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(row, ["wheel", "git"] * 2, ["none", "all", "all", "none"])


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--jobs"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        call(*PIP, "wheel", "--no-deps", "-w", name, ROOT)
        copy_a_little(Path(sys.argv[1]), Path(name, "corpus"))
        inputs = Path(name), next(Path(name).glob("senone-*.whl"))
        if sys.argv[2:]:
            print_table(["From", "Extra", "Jobs done", "Kernels kept"], read_only(*inputs))
        else:
            header = ["`pip install`, s", "The first `align`, of a sentence", "The first `train`"]
            print_table(header, [first_minute(*inputs)])
