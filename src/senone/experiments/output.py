"""The folder of a sweep's results. A sweep replaces what it wrote there, and nothing else."""

import hashlib
import json
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from senone.experiments.experiment import Experiment
from senone.experiments.page import write_results_page
from senone.experiments.results import Results
from senone.model import Model
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, check_output, explained, replace_file, write_text
from senone.runtime.guard import declare_output, peeking

_OUTPUTS = ("index.html", "results.csv", "results.json", "plots/*", "hypotheses/*", "models/*")


class OutputFolder:
    """It is checked when this is made, before any work is done."""

    def __init__(self, path: PathLike, experiment: Experiment, overwrite: bool) -> None:
        self._path, self.work = Path(path), Path(path, "work")
        self._manifest = self._path / ".written.json"
        self._sweep = json.dumps([experiment.title, experiment.corpus, experiment.test])
        check_output(self._manifest, overwrite=True)
        self._writers: dict[str, str] = {}
        """The sweep that wrote each content, by its digest."""
        with suppress(OSError, ValueError, TypeError, RecursionError):
            self._writers = dict(json.loads(self._manifest.read_bytes()))
        for file in self._files(self._path):
            declare_output(file)
            if not overwrite and self._writers.get(_digest(file)) != self._sweep:
                raise SenoneError(
                    f"{file} is not as this sweep wrote it; choose another folder, or pass "
                    "--overwrite"
                )

    def write(self, results: Results, models: Iterable[tuple[str, Model]], format: str) -> None:
        """All files are made apart, and only then take the place of the old ones."""
        with explained("write", self._path):
            self._path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=self._path) as apart:
                _write_files(Path(apart), results, models, format)
                new = {file: file.relative_to(apart) for file in self._files(Path(apart))}
                old = {f: d for f in self._files(self._path) if (d := _digest(f)) in self._writers}
                writers = {digest: self._writers[digest] for digest in old.values()}
                write_text(
                    self._manifest, json.dumps(writers | {_digest(f): self._sweep for f in new})
                )
                for file in old.keys() - {self._path / name for name in new.values()}:
                    declare_output(file, now=True)
                    file.unlink()
                for file, name in new.items():
                    (self._path / name).parent.mkdir(exist_ok=True)
                    replace_file(file, self._path / name)

    @staticmethod
    def _files(folder: Path) -> list[Path]:
        matches = (file for pattern in _OUTPUTS for file in folder.glob(pattern))
        return [file for file in matches if file.is_file() and not file.name.startswith(".")]


def _write_files(
    folder: Path, results: Results, models: Iterable[tuple[str, Model]], format: str
) -> None:
    write_text(folder / "results.csv", results.as_csv())
    write_text(folder / "results.json", results.as_json())
    for result in results:
        if result.texts:
            lines = (f"{id} {text}".rstrip() + "\n" for id, text in result.texts.items())
            write_text(folder / "hypotheses" / f"{result.name}.txt", "".join(lines))
    for name, model in models:
        model.save(folder / "models" / f"{name}.senone")
    write_results_page(folder, results, format)


@peeking()
def _digest(file: Path) -> str:
    """Of its name and its content."""
    with explained("read", file), file.open("rb") as content:
        return f"{file.name} {hashlib.file_digest(content, 'sha256').hexdigest()}"
