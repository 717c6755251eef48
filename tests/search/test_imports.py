import subprocess
import sys

MAIN_PATH = "acoustic, acoustic.tying, transforms, search.decoding, search.forward_backward"
STUDIES = """acoustic.variational acoustic.pruning acoustic.discriminative search.stack
    search.lattice.denominator search.lattice.marking"""


def test_the_main_path_loads_no_stack_decoder_variational_bayes_or_lattice_mmi():
    imports = "; ".join(f"import senone.{name}" for name in MAIN_PATH.split(", "))
    imports += "; from senone.search.lattice import *"
    command = [sys.executable, "-c", f"{imports}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "senone.search.lattice.paths" in loaded
    assert not {f"senone.{name}" for name in STUDIES.split()} & set(loaded)
