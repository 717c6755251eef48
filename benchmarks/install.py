"""From `pip install` to the first TextGrid, and whether a read-only install does its work.

python benchmarks/install.py CORPUS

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
JOB = [
    "train ../corpus -o my.senone",
    "transcribe ../corpus -m my.senone -o words",
    "align ../corpus -m my.senone -o aligned",
]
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
    if done.returncode:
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

    def __init__(self, install, folder, *, has_home=True):
        self.install, self.folder = install, folder
        folder.mkdir()
        folder.chmod(0o777)
        home = folder if has_home else install
        self._options = {"cwd": folder, "env": ENVIRONMENT | {"HOME": str(home)}, **NOBODY}
        (package,) = install.glob("lib/*/site-packages/senone")
        call("test", "!", "-w", package, "-a", "!", "-w", install, **self._options)

    def senone(self, line):
        return call(self.install / "bin/senone", *line.split(), **self._options)

    def works(self):
        """The seconds to train, transcribe and align; and how many kernels were kept."""
        seconds = [self.senone(line)[0] for line in JOB]
        words = (self.folder / "words").read_text("utf-8").splitlines()
        grids = [*self.folder.glob("aligned/*/*.TextGrid")]
        recordings = [*self.folder.parent.glob("corpus/*/*.wav")]
        if not sum(" " in line for line in words) == len(grids) == len(recordings):
            sys.exit(f"{self.folder.name}: some recordings have no words or no TextGrid")
        return *(f"{each:.1f}" for each in seconds), len([*self.folder.rglob("*.nbc")])


def copy_a_little(corpus, folder):
    for speaker in sorted(filter(Path.is_dir, corpus.iterdir()))[:SPEAKERS]:
        (folder / speaker.name).mkdir(parents=True)
        for audio in sorted(speaker.glob("*.wav"))[:RECORDINGS]:
            for file in (audio, audio.with_suffix(".lab")):
                shutil.copyfile(file, folder / speaker.name / file.name)
    call("chmod", "-R", "a+rX", folder.parent)


def first_minute(work):
    call(*PIP, "wheel", "--no-deps", "-w", work, ROOT)
    install = installed(work / "wheel", next(work.glob("senone-*.whl")))
    user, audio = User(work / "wheel", work / "new"), min(work.glob("corpus/*/*.wav"))
    line = f"align ../{audio.relative_to(work)} -o"
    (first, _), (second, messages) = user.senone(f"{line} first"), user.senone(f"{line} second")
    if "Compiling" in messages or not any(user.folder.glob("first/*.TextGrid")):
        sys.exit(f"the first run left no kernels or no TextGrid:\n{messages}")
    return [f"{seconds:.1f}" for seconds in (install, first, install + first, second)]


def read_only(work):
    """Two at a time, since compiling takes one core."""

    def from_git():
        installed(work / "git", f"git+{ROOT.as_uri()}")
        return "git URL", "its own", *User(work / "git", work / "from-git").works()

    def from_wheel(home):
        user = User(work / "wheel", work / home.replace(" ", "-"), has_home=home == "its own")
        return "wheel", home, *user.works()

    with ThreadPoolExecutor(2) as pool:
        rows = pool.submit(from_git), *(pool.submit(from_wheel, h) for h in ("none", "its own"))
        yield from (row.result() for row in rows)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        copy_a_little(Path(sys.argv[1]), Path(name, "corpus"))
        header = ["`pip install`, s", "First `align`", "Together", "Second `align`"]
        print_table(header, [first_minute(Path(name))])
        print()
        header = ["Read-only, from", "Home", "First `train`, s", "`transcribe`", "`align`"]
        print_table([*header, "Kernels kept"], read_only(Path(name)))
