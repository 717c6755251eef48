"""Fetching open corpora: each archive is checked against its hash, and unpacked with care."""

import lzma
import os
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, explained
from senone.runtime.progress import Advance, log, progress

_MEGABYTE = 1_000_000
_TIMEOUT_SECONDS = 60
# Far above what speech needs: it hardly compresses, and none of these has 20,000 files.
_MOST_GROWTH = 20
_MOST_MEMBERS = 200_000


@dataclass(frozen=True)
class Archive:
    """A compressed tar file that holds one folder."""

    url: str
    hash: str
    """As Pooch takes it: `sha256:...` or `md5:...`."""
    megabytes: int
    """Roughly."""


# LJSpeech's hash is torchaudio's, and many download scripts agree on mini LibriSpeech's. AN4 is
# NVIDIA NeMo's copy, whose hash was found in one training script only.
CORPORA = {
    "an4": [
        Archive(
            "https://dldata-public.s3.us-east-2.amazonaws.com/an4_sphere.tar.gz",
            "sha256:a0525579493735d32b60fb6fa5975dd0eaacde087b0a4eeb7f13b7ef33077b12",
            64,
        )
    ],
    "mini-librispeech": [
        Archive(
            "https://www.openslr.org/resources/31/dev-clean-2.tar.gz",
            "md5:6d7ab67ac6a1d2c993d050e16d61080d",
            126,
        ),
        Archive(
            "https://www.openslr.org/resources/31/train-clean-5.tar.gz",
            "md5:5df7d4e78065366204ca6845bb08f490",
            333,
        ),
    ],
    "ljspeech": [
        Archive(
            "https://data.keithito.com/data/speech/LJSpeech-1.1.tar.bz2",
            "sha256:be1a30453f28eb8dd26af4101ae40cbf2c50413b1bb21936cbcdc6fae3de8aa5",
            2749,
        )
    ],
}


def download(name: str, folder: PathLike, *, mirror: str | None = None) -> None:
    """Make `folder`, which must be new or empty, the corpus `name`. It appears whole or not at all.

    `mirror` is an address or a folder that holds the archives under their own names.
    """
    if name not in CORPORA:
        raise SenoneError(f"no corpus is called {name}; choose from {', '.join(CORPORA)}")
    target = Path(os.path.realpath(folder))
    with explained("write", folder):
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise SenoneError(f"{folder} exists; name a new folder for the corpus")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", ".", target.parent) as scratch:
            (unpacked := Path(scratch, "corpus")).mkdir()
            for archive in CORPORA[name]:
                _unpack(_fetch(archive, mirror, Path(scratch)), unpacked)
            top = list(unpacked.iterdir())
            if target.exists():
                target.rmdir()
            (top[0] if len(top) == 1 and top[0].is_dir() else unpacked).rename(target)


def _fetch(archive: Archive, mirror: str | None, scratch: Path) -> Path:
    import pooch

    name = archive.url.rpartition("/")[2]
    url = f"{mirror.rstrip('/')}/{name}" if mirror else archive.url
    remedy = "try again, or give another address or a folder that has the file with --mirror"
    log.info("Fetching %s (%d MB)", url, archive.megabytes)
    pooch.get_logger().setLevel("WARNING")
    with progress(name, archive.megabytes * _MEGABYTE) as advance:
        fetch: Callable[..., object] = _copy
        if url.lower().startswith(("http://", "https://")):
            meter = _Meter(
                advance, 4 * archive.megabytes * _MEGABYTE, f"{url} is too large; {remedy}"
            )
            fetch = pooch.HTTPDownloader(meter, chunk_size=4096, timeout=_TIMEOUT_SECONDS)
        try:
            return Path(pooch.retrieve(url, archive.hash, name, scratch, downloader=fetch))
        except OSError as error:
            raise SenoneError(f"cannot fetch {url}: {error}; {remedy}") from error
        except ValueError as error:
            cause = "is cut short or is another file: its hash is not the known one"
            raise SenoneError(f"{url} {cause}; {remedy}") from error


def _copy(source: str, target: str, _: object) -> None:
    shutil.copyfile(source, target)


@dataclass
class _Meter:
    """What Pooch takes for a progress bar. It also ends a download that would never end."""

    advance: Advance
    room: int
    complaint: str

    def update(self, size: int) -> None:
        """`size` is what Pooch asked for, and it may have got less."""
        self.advance(size)
        self.room -= size
        if self.room < 0:
            raise SenoneError(self.complaint)

    def reset(self) -> None:
        """Pooch calls this at the end, and then counts the whole file again."""
        self.room = 1 << 62

    def close(self) -> None:
        pass


def _unpack(archive: Path, folder: Path) -> None:
    """Only plain files are made, never links or devices, so none can lead out of `folder`."""
    room = _MOST_GROWTH * archive.stat().st_size + _MEGABYTE
    try:
        with tarfile.open(archive) as members:
            for count, member in enumerate(members):
                # Windows's paths know both separators, and drives.
                name, room = PureWindowsPath(member.name), room - max(member.size, 0)
                if name.anchor or any(p.strip(". ") == "" or ":" in p for p in name.parts):
                    raise SenoneError(f"{archive.name} is unsafe: {member.name!r} leads elsewhere")
                if not (member.isfile() or member.isdir()):
                    raise SenoneError(f"{archive.name} is unsafe: {member.name!r} is no plain file")
                if room < 0 or count > _MOST_MEMBERS:
                    raise SenoneError(f"{archive.name} is unsafe: it unpacks to far too much")
                if source := members.extractfile(member):
                    path = folder.joinpath(*name.parts)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with path.open("wb") as file:
                        shutil.copyfileobj(source, file)
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise SenoneError(f"{archive.name} is cut short or damaged; fetch it again") from error
    archive.unlink()
