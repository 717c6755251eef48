"""Word lattices: their best words, confidences, rescoring and files."""

from senone.search.lattice.batch import DecodedLattices, decode_lattices
from senone.search.lattice.calibration import Calibration
from senone.search.lattice.confidence import calibrated, confident_words
from senone.search.lattice.folders import LatticeFolder, lattice_files, lattice_path
from senone.search.lattice.joining import whole_words
from senone.search.lattice.lattice import NO_WORD, Lattice, concatenate
from senone.search.lattice.oracle import oracle_errors
from senone.search.lattice.paths import Hypothesis, arc_posteriors, best_labels, best_path, prune
from senone.search.lattice.rescoring import rescore
from senone.search.lattice.risk import minimum_risk, with_confidences
from senone.search.lattice.sentences import nbest
from senone.search.lattice.slf import read_named_slf, read_slf, write_slf

__all__ = [
    "NO_WORD",
    "Calibration",
    "DecodedLattices",
    "Hypothesis",
    "Lattice",
    "LatticeFolder",
    "arc_posteriors",
    "best_labels",
    "best_path",
    "calibrated",
    "concatenate",
    "confident_words",
    "decode_lattices",
    "lattice_files",
    "lattice_path",
    "minimum_risk",
    "nbest",
    "oracle_errors",
    "prune",
    "read_named_slf",
    "read_slf",
    "rescore",
    "whole_words",
    "with_confidences",
    "write_slf",
]
