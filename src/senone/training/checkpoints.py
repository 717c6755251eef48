"""The state of training in a work folder, under keys that stand for all that led to it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path

from senone.corpus import Utterance
from senone.corpus.segments import read_segments
from senone.runtime.fingerprint import fingerprint
from senone.runtime.progress import log
from senone.runtime.work import WorkFolder
from senone.training.monophones import Monophones
from senone.training.recipe import Stage
from senone.training.state import State
from senone.training.triphones import Triphones

# `learnt` knows the Gaussians of `acoustic` by identity, so the two stay in one file.
_TOGETHER = ("acoustic", "learnt")


class Checkpoints:
    """Number 0 is the first state, and number n the state after n stages."""

    def __init__(
        self,
        work: WorkFolder,
        start: object,
        settings: object,
        stages: Sequence[Stage],
        utterances: Sequence[Utterance],
        given: Mapping[str, object],
    ) -> None:
        """The first state depends on `start`; the stages also on `settings` and what is `given`."""
        self._work, self._given, self._keys = work, given, list[str]()
        self._started = time.process_time()
        if work.path:
            self._keys.append(fingerprint(start))
            key = fingerprint(self._keys[0], settings, given)
            for stage in stages:
                self._keys.append(key := fingerprint(key, stage, _read_by(stage, utterances)))

    @property
    def seconds(self) -> float:
        """The CPU time so far, with that of the stages that an earlier run did."""
        return time.process_time() - self._started

    def latest(self, first: Callable[[], State]) -> tuple[int, State]:
        """The last one that is there, and its number; or else 0 and `first()`."""
        for number, key in reversed([*enumerate(self._keys)]):
            if saved := self._work.load(key, **self._given):
                state, self._started = saved[0], time.process_time() - saved[1]
                last = f"stage {number}, {state.stage}" if number else "the features"
                log.info(f"Going on after {last}, from {self._work.path}")
                return number, state
        self.save(0, state := first())
        return 0, state

    def save(self, number: int, state: State) -> None:
        """Only those of its fields are written that are other objects than in the last one."""
        if self._keys:
            values = (getattr(state, f.name) for f in fields(state) if f.name not in _TOGETHER)
            apart = [v for v in values if hasattr(v, "__dict__") or v is state.utterances]
            self._work.save(self._keys[number], (state, self.seconds), apart, **self._given)


def _read_by(stage: Stage, utterances: Sequence[Utterance]) -> object:
    """What a stage takes from files."""
    if isinstance(stage, Triphones):
        return [*map(Path, stage.files)]
    if isinstance(stage, Monophones) and stage.start != "flat":
        return read_segments(utterances)[0]
    return None
