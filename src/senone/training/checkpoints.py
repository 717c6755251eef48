"""Running the stages of a recipe, from the last state that an earlier run saved."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from senone.corpus import Utterance
from senone.corpus.segments import read_segments
from senone.jobs.resume import Link, cached_chain
from senone.jobs.work import WorkFolder
from senone.lexicon import Lexicon
from senone.runtime.progress import Advance, log
from senone.runtime.settings import type_name
from senone.training.default_lm import DefaultLm
from senone.training.preparation import first_state
from senone.training.recipe import Recipe
from senone.training.stage import Stage, Step, with_defaults
from senone.training.state import Options, State


def run_stages(
    work: WorkFolder,
    recipe: Recipe,
    utterances: Sequence[Utterance],
    lexicon: Lexicon,
    options: Options,
    default_lm: DefaultLm,
    advance: Advance,
) -> State:
    """The last state. `advance` is given 1 for the features, and 1 for each stage."""
    start = utterances, lexicon, recipe.front_end, recipe.states, recipe.units, recipe.phones
    declared = [*zip(recipe.stages, recipe.inputs, strict=True)]
    holders = [stage for stage, inputs in declared if inputs.held_out and not options.dev]
    configure = partial(_configured, options, default_lm, holders)
    links = [
        Link(partial(_timed, "", lambda _: first_state(*start)), start),
        Link(configure, (options, default_lm, holders), is_temporary=True),
    ]
    shares = [1.0, 0.0]
    for stage, inputs in declared:
        steps, name = with_defaults(stage).split_into_steps(), type_name(type(stage))
        labels = work.path and inputs.labels and read_segments(utterances)[0]
        key = work.key(stage, [*map(Path, inputs.files)], labels)
        for n, step in enumerate(steps, 1):
            links.append(Link(partial(_timed, name, step), key, is_temporary=n < len(steps)))
            shares.append(1 / len(steps))

    given, shown = {"dev": options.dev, "lm": options.lm, "default_lm": default_lm}, 0
    for done, state, was_loaded in cached_chain(work, links, _large_parts, **given):
        if was_loaded:
            stage_name, passes = state.record.stage, len(state.record.likelihoods)
            last = f"pass {passes} ({stage_name})" if stage_name else "the features"
            log.info(f"Going on after {last}, from {work.path}")
        for stage in () if shown else recipe.stages:
            with_defaults(stage).check_units(state.acoustic.inventory)
        advance(sum(shares[shown:done]))
        shown = done
    return state


def _configured(
    options: Options, default_lm: DefaultLm, holders: Sequence[Stage], state: State
) -> State:
    """With the speech held out that the first of `holders` to want any has chosen."""
    is_own = not (options.lm or default_lm.of_phones)
    unknown = default_lm.unknown_share(state.data.sentences) if is_own else 0.0
    state = replace(state, options=options, default_lm=default_lm, unknown_share=unknown)
    for stage in holders:
        if (choose := stage.declare_inputs().held_out) and len(held_out := choose(state)):
            return replace(state, data=replace(state.data, held_out=held_out))
    return state


def _timed(name: str, step: Step, state: State) -> State:
    started = time.process_time()
    state = step(state and replace(state, record=state.record._replace(stage=name)))
    cpu_time = state.record.cpu_time + time.process_time() - started
    return replace(state, record=state.record._replace(cpu_time=cpu_time))


def _large_parts(state: State) -> list[object]:
    """Those that most steps leave as they are.

    An estimator may know the acoustic model by identity, so those two stay in the state's file.
    """
    data = state.data
    parts = [data.utterances, data.analysed, data.front_end, data.transcripts]
    parts += [state.lexicon, state.pauses, state.default_lm, state.boundaries, state.scorer_model]
    parts += [part for shard in data.shards for part in (shard.graph, shard.aligned)]
    return [part for part in parts if part is not None]
