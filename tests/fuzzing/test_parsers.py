"""The first cases of each target of `make fuzz`."""

import pytest
from fuzzing.targets import TARGETS

CASES = 60


@pytest.mark.parametrize("name", TARGETS)
def test_a_changed_file_is_used_or_refused_with_a_message(name, tmp_path):
    target, outcomes = TARGETS[name], set()
    for number in range(len(target.sound) + CASES):
        try:
            passes = target.passes(number, tmp_path / str(number) / "case")
        except Exception as error:
            error.add_note(f"PYTHONPATH=tests python -m fuzzing {name} --case {number}")
            raise
        outcomes |= {passes} if number >= len(target.sound) else set()
    assert outcomes == {True, False}
