"""Choosing between memory and disk for a training, before it starts."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from senone.jobs.claims import SAVED
from senone.jobs.scratch import check_disk, using_scratch
from senone.jobs.work import WorkFolder
from senone.runtime.arrays import Seconds
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike
from senone.runtime.parallel import map_shards, on_cluster
from senone.runtime.progress import log
from senone.runtime.recycling import recycling
from senone.training.recipe import Recipe
from senone.training.stage import with_defaults

IN_MEMORY = 1_800_000_000  # bytes, at most: ten hours of speech in the standard recipe
_GRAPH, _ALIGNMENT = 60, 24  # bytes a frame
_VERSIONS = 2  # of the bfloat16 features at one time


@contextmanager
def workplace(work: PathLike | None, speech: Seconds, recipe: Recipe) -> Iterator[WorkFolder]:
    """The folder for checkpoints. Inside the block, the arrays of a large corpus are on disk."""
    with ExitStack() as stack:
        stack.enter_context(recycling())
        folder = WorkFolder(work)
        is_on_disk = _bytes_needed(speech, recipe, is_on_disk=True) > IN_MEMORY or on_cluster()
        place = folder.path
        if is_on_disk and not place:
            # Windows cannot remove a file that is still mapped.
            temporary = TemporaryDirectory(prefix="senone-", ignore_cleanup_errors=True)
            place = Path(stack.enter_context(temporary))
        if place:
            _check_room(place, _bytes_needed(speech, recipe, is_on_disk))
        if place and is_on_disk:
            log.info(f"The features of {speech / 3600:,.1f} hours of speech stay in {place}")
            stack.enter_context(using_scratch(place))
            if not all(map_shards(Path.is_dir, [place] * 64, far=True)):
                raise SenoneError(f"a worker cannot see {place}; name a shared folder with --work")
        with folder:  # Closed first, as its last files may be written from scratch arrays.
            yield folder


def _bytes_needed(speech: Seconds, recipe: Recipe, is_on_disk: bool) -> float:
    front_end = recipe.front_end
    analysed = 4 * front_end.analysis.dimensions
    a_frame = analysed + _GRAPH + _ALIGNMENT * (1 + len(recipe.stages) / 2)
    if is_on_disk:
        sizes = [getattr(stage, "dimensions", 0) for stage in recipe.stages]
        a_frame += analysed + 2 * _VERSIONS * max(front_end.dimensions, *sizes)
    added = max(with_defaults(stage).declare_bytes(speech) for stage in recipe.stages)
    return a_frame * speech / front_end.analysis.hop + added


def _check_room(folder: Path, size: float) -> None:
    """What an earlier run wrote there will probably not be written again."""
    written = 0
    for path in folder.glob(SAVED):
        with suppress(OSError):
            written += path.stat().st_size
    check_disk(folder, max(size - written, size / 2))
