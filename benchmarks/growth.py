"""Whether the readers' time and memory grow linearly: long lines, many entries, deep nesting.

    python benchmarks/growth.py

Each shape is read at two sizes, of which the second is eight times the first. A linear reader takes
about eight times the CPU time and the memory, and a quadratic one 64 times.
"""

import logging
import tempfile
import tracemalloc
from contextlib import suppress
from pathlib import Path

from measure import print_table, timed

from senone import SenoneError
from senone.features.ark import holds_kaldi_features, read_kaldi_features
from senone.interop.htk.config import read_config
from senone.interop.htk.contexts import read_hmm_list, read_trees
from senone.interop.htk.mmf import read_mmf
from senone.interop.kaldi.files import File, read_tree
from senone.labels import read_alignments
from senone.lexicon import read_lexicon
from senone.lm import read_arpa
from senone.lm.grammar import read_grammar
from senone.search.lattice import read_slf

SMALL, FACTOR = 2000, 8
READERS = {
    "arpa": read_arpa,
    "dict": read_lexicon,
    "mlf": read_alignments,
    "slf": read_slf,
    "jsgf": read_grammar,
    "mmf": lambda path: read_mmf([path]),
    "trees": read_trees,
    "list": read_hmm_list,
    "config": read_config,
    "tree": lambda path: read_tree(File("tree", path.read_bytes())),
    "ark": read_kaldi_features,
    "scp": lambda path: holds_kaldi_features(path) or read_kaldi_features(path),
}
ARPA = "\\data\\\nngram 1=1\n\\1-grams:\n-1 </s>\n", "\\end\\\n"
MLF, RULE = '#!MLF!#\n"*/a.lab"\n', "public <s> = "
TREE = "ContextDependency 3 1 ToPdf "
HMM = "<BEGINHMM> <NUMSTATES> 3 <STATE> 2 <MEAN> 1 0 <VARIANCE> 1 1 <TRANSP> 3 0 1 0 0 .5 .5 0 0 0"
# Of a shape's parts, every second one is repeated, with @ counting up, and ^ one ahead of it.
SHAPES = [
    ("arpa", "many words", ARPA[0], "-1 w@\n", ARPA[1]),
    ("arpa", "a long word", ARPA[0] + "-1 ", "abcd", "\n" + ARPA[1]),
    ("arpa", "false headers", "", "\\data\\ ngram 1=1 ", ""),
    ("arpa", "false marks", ARPA[0], "\\1-grams: ", ""),
    ("dict", "many words", "", "w@ a b\n", ""),
    ("dict", "many variants", "", "w a b@\n", ""),
    ("dict", "many phones", "w", " a #", ""),
    ("dict", "a long number", "w ", "1111", "x a"),
    ("dict", "tabs and slashes", "w", "\t/a~", ""),
    ("dict", "brackets", "w", "(111", ") ", "[a ", ""),
    ("mlf", "many files", "#!MLF!#\n", '"*/u@.lab"\na\n.\n', ""),
    ("mlf", "many labels", MLF, "@ ^ a -1.0 w\n", "."),
    ("mlf", "open quotes", MLF, "'a \\\" ", "\n."),
    ("mlf", "a long number", MLF + "0 1 a ", "1111", "x\n."),
    ("slf", "a long chain", "N={next} L={count}\n", "J=@ S=@ E=^ W=w@\n", ""),
    ("slf", "parallel links", "N=2 L={count}\n", "J=@ S=0 E=1 W=w@\n", ""),
    ("slf", "open quotes", "", "a='b ", ""),
    ("jsgf", "alternatives", RULE, "w@ | ", "a;"),
    ("jsgf", "a long sentence", RULE, "w@ ", ";"),
    ("jsgf", "many rules", RULE, "<r@> | ", "a;\n", "<r@> = w@;\n", ""),
    ("jsgf", "nested groups", RULE, "(", "a", ")", ";"),
    ("jsgf", "nested rules", RULE + "<r0>;", "<r@> = a <r^>;\n", "<r{count}> = a;"),
    ("mmf", "many HMMs", "", f'~h "h@" {HMM} <ENDHMM>\n', ""),
    ("mmf", "a long vector", '~u "a" <MEAN> {count}', " 0.5", ""),
    ("mmf", "white space", "~o <", "    ", ""),
    ("trees", "a deep tree", "QS q { a-* }\na[2]\n", '-@ q "s" -^\n', '-{count} q "s" "s"'),
    ("trees", "a long question", "QS q { ", '"a@-*",', ""),
    ("list", "many names", "", "a-b+c@ b\n", ""),
    ("config", "a long line", "", "abcd", "", "    ", ""),
    ("tree", "a deep tree", TREE, "SE 0 [ @ ] { CE 0 ", "CE 0 ", "} ", "EndContextDependency"),
    ("tree", "a wide table", TREE + "TE 1 {count} ( ", "CE @ ", ") EndContextDependency"),
    ("ark", "many entries", "", "u@ [ 1 2 ]\n", ""),
    ("ark", "many rows", "u [\n", "1 2\n", "]"),
    ("scp", "a long place", "u a", ":1[2", ""),
]


def text_of(parts, count):
    def repeated(part):
        return "".join(part.replace("@", str(n)).replace("^", str(n + 1)) for n in range(count))

    text = "".join(repeated(part) if n % 2 else part for n, part in enumerate(parts))
    return text.replace("{count}", str(count)).replace("{next}", str(count + 1))


def read(path):
    with suppress(SenoneError):
        READERS[path.suffix[1:]](path)


def costs(path, text):
    """CPU seconds, and the peak of traced bytes."""
    path.write_text(text)
    tracemalloc.start()
    read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return timed(read, path)[1], peak


def row(folder, kind, name, *parts):
    path = Path(folder, f"a.{kind}")
    texts = [text_of(parts, count) for count in (2, SMALL, SMALL * FACTOR)]  # The first compiles.
    _, (time_before, peak_before), (seconds, peak) = (costs(path, text) for text in texts)
    figures = len(texts[-1]) / 1e3, 1e3 * seconds, seconds / time_before, peak / peak_before
    return kind, name, *(f"{figure:.1f}" for figure in figures)


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        header = ["Reader", "Shape", "KB", "CPU ms", "× time", "× memory"]
        print_table(header, (row(folder, *shape) for shape in SHAPES))
