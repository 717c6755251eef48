"""Resuming: each result is kept in a `WorkFolder`, under a key that stands for all its inputs.

A later run loads what is there and computes the rest. `cached` does so for one result,
`cached_map` for independent ones, and `cached_chain` for results that each need the one before.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from senone.jobs.work import WorkFolder
from senone.runtime.arrays import Seconds
from senone.runtime.parallel import map_shards
from senone.runtime.progress import log

Item = TypeVar("Item")
Value = TypeVar("Value")

_INTERVAL: Seconds = 15.0  # at least, before what serves only after a crash is saved


class Link(NamedTuple):
    """One step of `cached_chain`."""

    run: Callable[[Any], Any]
    """From the value before, which is None at the start, to the next."""
    inputs: object
    """All that the result depends on, beside the links before."""
    is_temporary: bool = False
    """Whether its result is kept only until a later one is. In a disposable folder all are."""


def cached(work: WorkFolder, make: Callable[[], Value], inputs: object) -> Value:
    """`make()`, unless it is kept for the same `inputs`."""
    if (value := work.load(key := work.key(inputs))) is None:
        work.save(key, value := make())
    return value


def cached_map(
    work: WorkFolder,
    function: Callable[[Item], Value],
    items: Sequence[Item],
    settings: object,
    *,
    at_once: int = 0,
) -> Iterator[tuple[Value, bool]]:
    """`function` of each item, by `map_shards`, and whether it was kept for the same `settings`.

    A disposable folder gets the first results only once the job has proved long, or has failed.
    """
    common = work.key(settings)
    keys = [work.key(common, item) for item in items]
    kept = [work.load(key) for key in keys]
    missing = [item for item, value in zip(items, kept, strict=True) if value is None]
    if done := len(items) - len(missing):
        log.info(f"Going on after {done:,} of {len(items):,} batches, from {work.path}")
    computed = map_shards(function, missing, at_once=at_once)
    unsaved, due = dict[str, Value](), time.monotonic() + _INTERVAL * work.is_disposable
    for key, value in zip(keys, kept, strict=True):
        try:
            if not (was_kept := value is not None):
                value = unsaved[key] = next(computed)
        except Exception:
            due = 0
            raise
        finally:
            while unsaved and time.monotonic() >= due:
                work.save(*unsaved.popitem())
        yield value, was_kept
    next(computed, None)  # Lets the map end.


def cached_chain(
    work: WorkFolder,
    links: Sequence[Link],
    shared_parts: Callable[[Any], Sequence[object]] = lambda value: (),
    **given: object,
) -> Iterator[tuple[int, Any, bool]]:
    """Run `links` in turn, from the last one whose value is kept.

    It yields the number of links done, the value, and whether that was loaded. Of a value,
    `shared_parts` are written only if the last one lacked them, and what is `given` never is.
    """
    keys, value, temporary_key = [""], None, ""
    for link in links:
        keys.append(work.key(keys[-1], link.inputs))
    done = len(links)
    while done and (value := work.load(keys[done], **given)) is None:
        done -= 1
    if done:  # Its file stays even if it is temporary, as its arrays may be mapped from there.
        yield done, value, True
    saved_at = time.monotonic()
    for count, link in enumerate(links[done:], done + 1):
        value = link.run(value)
        is_temporary = link.is_temporary or work.is_disposable
        if work.path and (not is_temporary or time.monotonic() > saved_at + _INTERVAL):
            work.save(keys[count], value, shared_parts(value), **given)
            if temporary_key:
                work.discard(temporary_key)
            temporary_key, saved_at = keys[count] * is_temporary, time.monotonic()
        yield count, value, False
