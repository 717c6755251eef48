"""Compare monophones with triphones, and test whether the difference is more than noise.

python examples/sweep.py speech/train speech/test results
"""

import sys

import senone
from senone.experiments import Comparison, Experiment
from senone.training import Monophones, Triphones

train, test, output = sys.argv[1:]
systems = {
    "Monophones": {"stages": [Monophones()]},
    "Triphones": {"stages": [Monophones(), Triphones()]},
}
experiment = Experiment({"context": Comparison(systems=systems)})
monophones, triphones = senone.sweep(experiment, output, corpus=train, test=test)
print(f"WER {monophones.figures['wer']:.1f}% and {triphones.figures['wer']:.1f}%")
print(f"p = {triphones.figures['p']:.3f}; the plots are in {output}/index.html")
