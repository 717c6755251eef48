import os
import subprocess
import sys

import pytest

from senone.jobs.fingerprint import fingerprint
from senone.scorers import AcousticScorer

PROGRAM = """
from dataclasses import dataclass
from senone.jobs.fingerprint import fingerprint
from senone.lexicon import Rules

@dataclass
class Stage:
    vowels: set

    def run(self, letter):
        return letter in {"p", "t", "k", "b", "d", "g"}

print(fingerprint(Rules("sch -> S\\nei -> aI\\nck -> k")), fingerprint(Stage(set("aeiouy"))))
"""


def test_another_process_gives_the_same_names():
    def names(seed):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment).split()

    assert names("1") == names("2") != []


@pytest.mark.parametrize(
    "member",
    [
        "scale = {}",
        "scale = property(lambda self: {})",
        "def log_likelihoods(self, frames): return {} * frames",
        "def __init__(self): self.scale = {}",
    ],
)
def test_a_notebooks_scorer_is_known_by_its_members(member):
    def scorer(number):
        names = {"__name__": "notebook", "Base": AcousticScorer}
        exec(f"class Mine(Base):\n log_likelihoods = None\n {member.format(number)}", names)
        return names["Mine"]()

    assert fingerprint(scorer(0.5)) == fingerprint(scorer(0.5)) != fingerprint(scorer(0.1))
