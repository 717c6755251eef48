"""Writing features as NumPy's, Kaldi's or HTK's files."""

import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from senone.corpus import Corpus
from senone.corpus.names import escaped_file_name, folded
from senone.corpus.reading import declare_corpus
from senone.features.ark import ark_of, read_kaldi_features, write_kaldi_features
from senone.features.frames import Frames
from senone.features.front_end import FrontEnd
from senone.runtime.arrays import Floats
from senone.runtime.errors import Problem, SenoneError, nothing_done
from senone.runtime.files import PathLike, atomic_path, check_output
from senone.runtime.guard import guarding_inputs

HTK_EXTENSIONS = {"MFCC": ".mfc", "FBANK": ".fbk", "PLP": ".plp", "USER": ".htk"}
_KALDI = (".ark", ".scp")


@guarding_inputs()
def extract_features(
    corpus: Corpus,
    front_end: FrontEnd,
    path: PathLike,
    *,
    format: str | None = None,
    overwrite: bool = False,
) -> tuple[Frames, tuple[Problem, ...]]:
    """Compute the features of a corpus and write them, as `senone features` does.

    Parameters
    ----------
    path
        A .npz, .npy, .ark or .scp file, one of HTK's parameter files, or a folder.
    format
        "htk" or "htk-compressed" for a folder of HTK's files.

    Returns
    -------
    tuple
        The frames, and the utterances that were left out.

    Examples
    --------
    >>> frames, problems = extract_features(senone.read_corpus("talk.wav"), FrontEnd(), "talk.npy")
    >>> np.load("talk.npy").shape[1]
    39
    """
    path, ids = Path(path), [utterance.id for utterance in corpus.utterances]
    declare_corpus(corpus)
    is_htk = format or (path.suffix.lower() in HTK_EXTENSIONS.values() and not path.is_dir())
    if is_htk:
        from senone.features.htk import as_stored, kind_of, write_htk_features

        front_end = as_stored(front_end)
        files = _htk_files(path, ids, kind_of(front_end).base, overwrite=overwrite)
    else:
        check_features_output(path, ids, overwrite=overwrite)
    analysed = front_end.analyse(corpus.utterances)
    problems = corpus.problems + analysed.problems
    if not analysed.utterances:
        raise nothing_done(problems)
    frames, ids = front_end.apply(analysed.frames), [u.id for u in analysed.utterances]
    if is_htk:
        for n, id in enumerate(ids):
            write_htk_features(files[id], frames[n], front_end, compress=format == "htk-compressed")
    else:
        write_features(path, ids, frames)
    return frames, problems


@guarding_inputs()
def copy_features(source: PathLike, path: PathLike, *, overwrite: bool = False) -> int:
    """Copy Kaldi's .ark or .scp of features to the format of `path`, and count the utterances."""
    if not (stored := read_kaldi_features(source)):
        raise SenoneError(f"{source} is empty")
    check_features_output(Path(path), list(stored), overwrite=overwrite)
    write_features(Path(path), list(stored), list(stored.values()))
    return len(stored)


def check_features_output(path: Path, ids: Sequence[str], *, overwrite: bool) -> None:
    """Refuse, before any work is done, a place where `write_features` cannot or must not write."""
    if not _is_folder(path) and path.suffix.lower() not in (".npz", *_KALDI):
        if path.suffix.lower() != ".npy":
            raise SenoneError(
                f"cannot write features to {path}; name a .npz, .npy, .ark or .scp, or a folder"
            )
        if len(ids) > 1:
            raise SenoneError(
                f"{path} can hold one utterance, and there are {len(ids)}; name a .npz or a folder"
            )
    for file in _files(path, ids):
        check_output(file, overwrite=overwrite)


def write_features(path: Path, ids: Sequence[str], frames: Frames | Sequence[Floats]) -> None:
    """Write a .npz with an array an id, the .npy of one utterance, or a folder of ID.npy.

    An .ark is Kaldi's archive, and an .scp is that archive with its list.
    """
    if not _is_folder(path) and path.suffix.lower() in _KALDI:
        write_kaldi_features(path, ((name, frames[n]) for n, name in enumerate(ids)))
    elif not _is_folder(path) and path.suffix.lower() == ".npz":
        # np.savez takes the names as keywords, and would mistake the id "file" for its own.
        with atomic_path(path) as partial, zipfile.ZipFile(partial, "w") as archive:
            for n, name in enumerate(ids):
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, frames[n])
    else:
        for n, file in enumerate(_files(path, ids)):
            with atomic_path(file) as partial, partial.open("wb") as stream:
                np.save(stream, frames[n])


def _htk_files(path: Path, ids: Sequence[str], base: str, *, overwrite: bool) -> dict[str, Path]:
    """A checked place for each utterance's features of a `base` kind: `path`, or a file in it."""
    if not _is_folder(path) and (len(ids) > 1 or path.suffix.lower() in (".npy", ".npz", *_KALDI)):
        raise SenoneError(f"HTK's features take a file for each utterance; {path} is no folder")
    files = dict(zip(ids, _files(path, ids, HTK_EXTENSIONS[base]), strict=True))
    for file in files.values():
        check_output(file, overwrite=overwrite)
    return files


def _is_folder(path: Path) -> bool:
    return path.is_dir() or not path.suffix


def _files(path: Path, ids: Sequence[str], extension: str = ".npy") -> list[Path]:
    if not _is_folder(path):
        return list(dict.fromkeys([path, ark_of(path)]))
    if sys.platform != "linux" and len(set(map(folded, ids))) < len(ids):
        raise SenoneError("some ids differ only in case, and would share a file; name a .npz")
    return [path / f"{escaped_file_name(id)}{extension}" for id in ids]
