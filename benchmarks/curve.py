"""WER against decoding time, for senone and Kaldi: whole commands, on all cores.

    python benchmarks/curve.py CORPUS WORK --peer COMMAND -o curve.svg

Run compare.py first, with the same CORPUS, WORK and COMMAND: this takes the models that it leaves
in WORK, and keeps the peer's figures beside its own.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from compare import peer_figures, peer_parser
from measure import SENONE, median_run, print_table, run

import senone
from senone.reports import Curve, Curves, save_plot

DEFAULT = "default"
BEAMS = ["110", "130", "150", DEFAULT, "220"]
# Kaldi's stage and options, and the name under which the figures of each beam are kept.
KALDI = {
    "Kaldi, triphones": (["tri", "--best-path"], {"9": "tri-9", "11": "tri"}),
    "Kaldi, SAT": (["sat"], {"10": "sat-10", "13": "sat"}),
}


class Point(NamedTuple):
    beam: str
    seconds: float
    wer: float


def our_points(arguments, model):
    dev, words = arguments.corpus / "dev", arguments.work / "hyp.txt"
    inputs = (dev, "-m", model, "--lm", arguments.corpus / "lm.arpa")
    command = (*SENONE, "transcribe", *inputs, "-o", words, "--overwrite")
    run(*command, "--beam", BEAMS[0])  # Compiles what is not cached.
    for beam in arguments.beams:
        option = ("--beam", beam) * (beam != DEFAULT)
        done = median_run(*command, *option, times=arguments.times)
        yield Point(beam, done.seconds, senone.score(dev, words).wer)


def peer_points(arguments, search, names):
    stage, *options = search
    inputs = (stage, arguments.corpus / "dev", arguments.corpus / "lm.arpa")
    for beam, name in names.items():
        figures = peer_figures(arguments, name, "decode", *inputs, *options, "--beam", beam)
        yield Point(beam, figures["decode_s"], figures["wer"])


@dataclass
class BeamCurves:
    """A curve for each system, with the beam written at each point."""

    systems: dict[str, list[Point]]

    def draw(self, axes):
        curves = [Curve(name, *[*zip(*own, strict=True)][1:]) for name, own in self.systems.items()]
        x_label = "Decoding time, s; points are labelled with their beams"
        Curves(curves, x_label, "WER, %", log_x=True).draw(axes)
        axes.figure.set_size_inches(6.4, 4.0)
        axes.margins(x=0.1, y=0.08)
        low, high = axes.get_xlim()
        ticks = [step * 10.0**power for power in range(-1, 4) for step in (1, 2, 5)]
        axes.set_xticks([tick for tick in ticks if low <= tick <= high])
        axes.set_xticks([], minor=True)
        for line, points in zip(axes.lines, self.systems.values(), strict=True):
            style = {"textcoords": "offset points", "size": 8, "color": line.get_color()}
            for beam, *place in points:
                axes.annotate(beam, place, (-24, -12) if beam == DEFAULT else (3, 4), **style)


def main(arguments):
    models = {name: arguments.work / f"{name}.senone" for name in ("standard", "best")}
    if not models["standard"].exists():
        sys.exit(f"there is no {models['standard']}; run compare.py first")
    systems = {
        f"senone, {name}": [*our_points(arguments, model)]
        for name, model in models.items()
        if model.exists()
    }
    systems |= {name: [*peer_points(arguments, *own)] for name, own in KALDI.items()}
    rows = [
        (name, point.beam, f"{point.seconds:.1f}", f"{point.wer:.1f}")
        for name, points in systems.items()
        for point in points
    ]
    print_table(["System", "Beam", "Time, s", "WER"], rows)
    save_plot(BeamCurves(systems), arguments.output)


if __name__ == "__main__":
    parser = peer_parser(__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True, help="the plot")
    parser.add_argument("--beams", nargs="+", default=BEAMS, help=f"ours; numbers or `{DEFAULT}`")
    parser.add_argument("--times", type=int, default=1, help="runs, of which the median counts")
    main(parser.parse_args())
