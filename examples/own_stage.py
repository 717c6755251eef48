"""A training stage of your own, which widens every Gaussian, and a sweep over its setting.

python examples/own_stage.py speech/train speech/test
"""

import sys
from dataclasses import dataclass, replace

import senone
from senone.experiments import Comparison, Experiment
from senone.training import Monophones, Stage, saved_as


@saved_as("widen", Stage)  # Its name in recipes and sweeps.
@dataclass(frozen=True)
class Widen:
    factor: float = 1.0

    def run(self, state):
        mixtures = state.acoustic.mixtures
        wider = replace(mixtures, variances=mixtures.variances * self.factor)
        return replace(state, acoustic=replace(state.acoustic, mixtures=wider))


train, test = sys.argv[1:]
comparison = Comparison(grid={"widen.factor": [1.0, 2.0, 4.0]})
experiment = Experiment({"variances": comparison}, {"stages": [Monophones(), Widen()]})
for result in senone.sweep(experiment, corpus=train, test=test):
    factor, figures = result.point.labels["widen.factor"], result.figures
    print(f"x{factor}: WER {figures['wer']:.1f}%, log likelihood {figures['test_likelihood']:.1f}")
