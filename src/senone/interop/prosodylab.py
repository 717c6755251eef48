"""Archives of Prosodylab-Aligner: HTK's `hmmdefs` and `macros`, and a `config.yaml`."""

import zipfile
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from senone.interop.archives import MB, is_zip, members
from senone.lexicon import Lexicon
from senone.model import Model
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike

_FILES = {"hmmdefs": 500 * MB, "macros": 20 * MB, "config.yaml": MB}


def recognises(path: Path) -> bool:
    """Whether it is a zip archive with HTK's definitions. Unpacked, it is any HTK model."""
    if path.is_dir() or not is_zip(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return any(PureWindowsPath(name).name == "hmmdefs" for name in archive.namelist())
    except (zipfile.BadZipFile, RuntimeError, ValueError):
        return False  # The next reader says what is wrong with it.


def read(path: Path, lexicon: PathLike | Lexicon | None) -> Model:
    """The model, with the words of a dictionary."""
    from senone.interop import htk

    with TemporaryDirectory() as above:
        # A folder deeper, as HTK's files are also looked for in the one above.
        (folder := Path(above, "model")).mkdir()
        for name, content in members(path, _FILES).items():
            (folder / name).write_bytes(content)
        try:
            return htk.read(folder, lexicon)
        except SenoneError as error:
            raise SenoneError(str(error).replace(str(folder), str(path))) from error
