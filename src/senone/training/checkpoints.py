"""The state of training in a work folder, under keys that stand for all that led to it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

from senone.corpus import Utterance
from senone.corpus.segments import read_segments
from senone.jobs.fingerprint import fingerprint
from senone.jobs.work import WorkFolder
from senone.runtime.derived import Derived
from senone.runtime.progress import Advance, log
from senone.runtime.settings import type_name
from senone.training.monophones import Monophones
from senone.training.recipe import Stage
from senone.training.state import State
from senone.training.stepwise import Step, Stepwise
from senone.training.triphones import Triphones

# `learnt` knows the Gaussians of `acoustic` by identity, so the two stay in one file.
_TOGETHER = ("acoustic", "learnt")
_INTERVAL = 0.5  # seconds, at least, from one checkpoint to the next inside a stage


class Checkpoints:
    """The steps of a recipe, of which a later run repeats none that has been saved."""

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
        self._work, self._given, self._started = work, given, time.process_time()
        self._first = fingerprint(start) if work.path else ""
        key = fingerprint(self._first, settings, given) if work.path else ""
        self._steps: list[_Step] = []
        for stage in stages:
            steps = stage.steps() if isinstance(stage, Stepwise) else [stage.run]
            key = fingerprint(key, stage, _read_by(stage, utterances)) if work.path else ""
            for n, run in enumerate(steps, 1):
                name, is_last = type_name(type(stage)), n == len(steps)
                self._steps.append(_Step(name, run, f"{key} {n}", 1 / len(steps), is_last))

    @property
    def seconds(self) -> float:
        """The CPU time so far, with that of the stages that an earlier run did."""
        return time.process_time() - self._started

    def run(
        self, first: Callable[[], State], begin: Callable[[State, bool], State], advance: Advance
    ) -> State:
        """The last state. `begin` gets the one to go on from, and whether that is the `first`.

        No caller holds an earlier state, whose features can then leave memory.
        """
        done, state = self._latest(first)
        state = begin(state, not done)
        advance(1 + sum(step.share for step in self._steps[:done]))
        passing, saved = "", time.monotonic()
        for step in self._steps[done:]:
            state = step.run(replace(state, stage=step.stage))
            if self._work.path and (step.is_last or time.monotonic() > saved + _INTERVAL):
                self._save(step.key, state)
                if passing:
                    self._work.discard(passing)
                passing, saved = "" if step.is_last else step.key, time.monotonic()
            advance(step.share)
        return state

    def _latest(self, first: Callable[[], State]) -> tuple[int, State]:
        """The last state that is there, and the steps that led to it; or else 0 and `first()`."""
        for done, key in reversed([*enumerate([self._first, *(s.key for s in self._steps)])]):
            if saved := self._work.load(key, **self._given):
                state, self._started = saved[0], time.process_time() - saved[1]
                last = f"pass {len(state.likelihoods)} ({state.stage})" if done else "the features"
                log.info(f"Going on after {last}, from {self._work.path}")
                return done, state
        self._save(self._first, state := first())
        return 0, state

    def _save(self, key: str, state: State) -> None:
        """Only those of its parts are written that are other objects than in the last one."""
        values = (getattr(state, f.name) for f in fields(state) if f.name not in _TOGETHER)
        apart = [each for each in values if hasattr(each, "__dict__") or each is state.utterances]
        apart = [each for each in apart if not isinstance(each, Derived)]
        apart += [each for shard in state.shards for each in (shard.graph, shard.aligned)]
        self._work.save(key, (replace(state), self.seconds), apart, **self._given)


class _Step(NamedTuple):
    stage: str
    run: Step
    key: str
    share: float
    """Of its stage."""
    is_last: bool


def _read_by(stage: Stage, utterances: Sequence[Utterance]) -> object:
    """What a stage takes from files."""
    if isinstance(stage, Triphones):
        return [*map(Path, stage.files)]
    if isinstance(stage, Monophones) and stage.start != "flat":
        return read_segments(utterances)[0]
    return None
