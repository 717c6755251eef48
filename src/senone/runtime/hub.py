"""Fetching some files of a model from Hugging Face."""

from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from senone.runtime.errors import SenoneError
from senone.runtime.progress import log

_MB = 1_000_000


def fetched(repository: str, revision: str | None, limits: Mapping[str, int]) -> Path:
    """The folder, in Hugging Face's cache, of the files whose patterns `limits` has with sizes.

    The network is used only if the cache lacks some of them.
    """
    from huggingface_hub import HfApi, constants, errors, get_cached_repo_tree

    hub, patterns = HfApi(), list(limits)

    def snapshot(*, cached: bool) -> Path:
        options = {"revision": revision, "allow_patterns": patterns, "local_files_only": cached}
        return Path(hub.snapshot_download(repository, **options))  # type: ignore[call-overload]

    with suppress(OSError, ValueError, errors.CachedRepoTreeNotFoundError):
        # With no listing, a folder that another program gave a few files would pass for whole.
        get_cached_repo_tree(repository, revision=revision)
        return snapshot(cached=True)
    source = f"{repository} from {hub.endpoint}"
    try:
        hub.repo_info(repository, revision=revision)  # Offline, the listing would retry for long.
        listing = hub.list_repo_tree(repository, recursive=True, revision=revision)
        sizes = {entry.path: getattr(entry, "size", 0) for entry in listing}
        wanted = {name: limits[p] for name in sizes for p in patterns if fnmatch(name, p)}
        if patterns[0] not in wanted:
            raise SenoneError(f"it has no {patterns[0]}")
        if large := [name for name, limit in wanted.items() if sizes[name] > limit]:
            raise SenoneError(f"{large[0]} is over {wanted[large[0]] // _MB} MB")
        size = sum(sizes[name] for name in wanted) / _MB
        log.info(f"Downloading {source} to {constants.HF_HUB_CACHE}, once: {size:.1f} MB in all")
        log.info("  %s", ", ".join(wanted))
        return snapshot(cached=False)
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise SenoneError(
            f"cannot get {source}: there is no such model or revision, or it is private; "
            "nor is it a file here"
        ) from error
    except SenoneError as error:
        raise SenoneError(f"cannot use {source}: {error}") from error
    except Exception as error:  # Each version of the library has its own HTTP client and errors.
        with suppress(OSError, ValueError):
            return snapshot(cached=True)
        raise SenoneError(
            f"cannot get {source}, and it is not in the cache ({type(error).__name__}). "
            "Try again when online, or download it elsewhere and give its folder"
        ) from error
