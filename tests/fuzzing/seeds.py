"""Small sound files that use as much of each format as they can.

Each function yields sets of files: those to change, and those that must lie beside them.
"""

import bz2
import gzip
import json
import lzma
import re
import struct
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from interop import test_htk_import as htk
from interop.test_mfa import members, packed
from kaldi_files import MARKS, System, encode
from lm.reference import topical_documents
from search.test_lattice_files import ON_LINKS, ON_NODES

from senone import lm
from senone.features import Deltas, Fbank, FrontEnd, Project
from senone.interop.htk.extras import Extras, format_extras
from senone.interop.htk.tokens import _CODES
from senone.search.weights import Weights
from senone.search.word_table import Pauses

FORMATS = Path(__file__).parents[1] / "model" / "formats"
_SENTENCES = [each.split() for each in ("please move the box", "move the green box", "the box")]


def _saved(model, name):
    with tempfile.TemporaryDirectory() as folder:
        lm.save_lm(model, Path(folder, name))
        return {name: Path(folder, name).read_bytes()}


def arpa():
    for order in (1, 2, 3, 4):
        yield (files := _saved(lm.estimate(_SENTENCES, order), "lm.arpa")), {}
    text = files["lm.arpa"]
    yield {"lm.arpa": b"A \\data\\ in prose\n" + text.replace(b"\n", b"\r\n")}, {}
    yield {"lm.arpa": text.replace(b"move", b"mo+").replace(b"the", b"+ve")}, {}
    yield {"lm.gz": gzip.compress(text, mtime=0)}, {}
    yield {"lm.xz": lzma.compress(text)}, {}
    yield {"lm.bz2": bz2.compress(text)}, {}


def binary_lm():
    yield _saved(lm.estimate(_SENTENCES), "lm.bin"), {}
    kinds = lm.Topics(side=2), lm.Classes(5), lm.StateSpace(4, epochs=1)
    letters = str.maketrans("0123456789", "aeiobdmnst")  # so that the words can be said
    text = [[word.translate(letters) for word in each] for each in topical_documents(0, 16)]
    everything = lm.train(text, lm.LmSettings(lm.NgramSettings(), *kinds))
    for model in (everything, *everything.models):
        yield _saved(model, "lm.bin"), {}


def dictionary():
    for text in (
        ";;; CMUdict\nTHE  ð ə\nTHE(2)  ð ɪ # a comment\nMOVE m uː v\n'EM ə m\n# remark\n",
        "<unk> 1.0 spn\n!SIL 1.0 sil\nthe 0.5 ð ə\nthe 1 ð ɪ\nmove 1e-1 m uː v\n",
        "the\t0.9\t0.3\t1.2\t0.8\tð ə\nmove\t1.0\t0.1\t2\t0.5\tm uː v\nthe move\tð ə m uː v\n",
        'THE [the] 0.5 \\303\\260 ə sp\n"A B" [] ə sp\n\\\'EM ə m sp\nSENT-END [] sil\n',
        "; TIMIT\nthe  /ð ə/\nmove~v  /m uː v/\n",
    ):
        yield {"words.dict": text}, {}


def mlf():
    words = '#!MLF!#\n"*/a.lab"\nplease\n\'EM\ncaf\\303\\251\n.\n"/data/b?.lab"\n"the box"\n.\n'
    timed = '#!MLF!#\n"*/a.rec"\n0 100000 s2 -1.5 m -4.0 MOVE -0.5\n100000 300000 s3 -2.5\n'
    timed += "300000 5000000 s2 -1.0 sil\n///\n0 500000 THE\n.\n"
    for text in (words, timed, timed + '"*/*.lab" -> labels\n"*" => "more labels"\n'):
        yield {"all.mlf": text}, {"labels/b1.lab": "0 10 move\n"}


def slf():
    linear = "base=0 acscale=0.1 start=0 end=2\nN=3 L=3\nJ=0 S=0 E=1 W=a+ a=0.5\n"
    linear += "J=1 S=1 E=2 W=+b l=0.1 r=1\nJ=2 S=0 E=2 W='it\\'s' a=0.2\n"
    for text in (ON_NODES, ON_LINKS, linear):
        yield {"a.slf": text}, {}


def jsgf():
    rules = """#JSGF V1.0 UTF-8 en;
    grammar a.b; // orders
    public <order> = [please] (move | "move the") <b.thing>+ {tag\\}} <more> | <VOID>;
    /* things */ <thing> = /2/ green box | /0.5f/ (the <NULL> window)* box;
    <more> = [behind <thing> <more>];
    """
    yield {"g.jsgf": rules}, {}
    yield {"g.jsgf": "public <a> = (<b> | move)* <b>; public <b> = /1/ the [<b>] | /3/ box;"}, {}
    yield {"g.txt": "# phrases\nplease\nmove the\ngreen box\n"}, {}


_DEFINITIONS = {"macros": htk.OPTIONS + htk.MACROS, "hmmdefs": htk.HMMS}
_HTK = {"config": htk.CONFIG, "dict": htk.DICTIONARY, "trees": htk.TREES}
_HTK |= {"tiedlist": "a\na+é é-a\n"}


def mmf():
    three = '~h "b" <BEGINHMM> <NUMSTATES> 5' + (' <STATE> %d ~s "a1"' * 3) % (2, 3, 4)
    three += "\n<TRANSP> 5\n0 1 0 0 0\n0 .5 .3 .2 0\n0 0 .5 .3 .2\n0 .1 0 .5 .4\n0 0 0 0 0\n"
    three += "<ENDHMM>\n"
    long_pause = three.replace('"b"', '"sil"') + htk.HMMS.partition("\n")[2]
    for hmms in (htk.HMMS + three, long_pause):
        files = _DEFINITIONS | {"hmmdefs": hmms}
        yield files, _HTK
        yield {name: _in_binary(text) for name, text in files.items()}, _HTK


def _in_binary(text):
    codes = {name.encode(): code for code, name in _CODES.items()}

    def keyword(found):
        if (code := codes.get(found[1].upper())) is None:
            return found[0]
        numbers = found[2].split()
        short, floats = [*map(int, numbers[:1])], [*map(float, numbers[1:])]
        return struct.pack(f">cB{len(short)}h{len(floats)}f", b":", code, *short, *floats)

    return re.sub(rb"<(\w+)>([\s\d.]*)", keyword, text.encode())


def htk_setup():
    yield _HTK, _DEFINITIONS
    config = "SOURCERATE = 625\nTARGETRATE = 100000.0\nWINDOWSIZE = 250000.0\nNUMCEPS = 1\n"
    config += "NUMCHANS = 8\nLOFREQ = 60\nHIFREQ = 7000\nCEPLIFTER = 22\nLPCORDER = 4\n"
    config += "WARPFREQ = 1.1\nWARPLCUTOFF = 300\nWARPUCUTOFF = 6000\nALLOWXWRDEXP = T\n"
    config += 'ESCALE = 0.1\nSILFLOOR = 50\nDELTAWINDOW = 2\nCOMPRESSFACT = 0.3\n#include "more"\n'
    for kind in ("MFCC_0_Z", "PLP_E", "MFCC_D"):
        macros = _DEFINITIONS["macros"].replace("FBANK", kind)
        beside = _DEFINITIONS | _HTK | {"macros": macros, "more": "USEPOWER = T\n"}
        yield {"config": f"TARGETKIND = {kind}\n{config}"}, beside
    front_end = FrontEnd(Fbank(filters=2), (Deltas(1), Project(np.eye(2, 4))), 16000)
    extras = Extras(Weights(), Pauses(0.3, {"a": 0.2}), front_end, (((0, 0.5, 0.5), 0.9),))
    macros = _DEFINITIONS["macros"].replace("FBANK", "USER")
    yield {"senone.json": format_extras(extras)}, _DEFINITIONS | _HTK | {"macros": macros}


_WORDS = {"dict": "a\t0.9\t0.3\t1.2\t0.8\ta\nab\ta b\n<unk>\tspn\n"}


def kaldi():
    for marks, binary in ((("",), True), (("",), False), (MARKS, True), (MARKS, False)):
        files = System.random(0, "ab", marks, dimensions=3).files(binary)
        yield (
            {name: files[name] for name in ("final.mdl", "tree")},
            (files | _WORDS | {"mfcc.conf": "--num-ceps=1"}),
        )


def kaldi_setup():
    system = System.random(0, "ab", ("",), dimensions=3)
    config = "--num-ceps=2 # few\n--sample-frequency=8000\n--frame-length=25\n--frame-shift=10\n"
    config += "--low-freq=20\n--high-freq=-200\n--num-mel-bins=8\n--snip-edges=false\n--dither=1\n"
    config += "--use-energy=true\n--energy-floor=1.0\n--cepstral-lifter=22\n--window-type=hamming\n"
    own = {"mfcc.conf": config, "phones.txt": system.symbols(), "cmvn_opts": "--norm-vars=true"}
    own |= {"splice_opts": "--left-context=1 --right-context=0"} | _WORDS
    first_pass = replace(system, mixtures=replace(system.mixtures, means=-system.mixtures.means))
    for binary in (True, False):
        matrix = {"final.mat": encode([np.eye(3, 5) / 8], binary)}
        yield own | matrix | {"final.alimdl": first_pass.model_file(binary)}, system.files()


def mfa():
    numbers = {"sample_frequency": 16000, "frame_length": 25, "num_mel_bins": 23}
    files = members(features=numbers | {"splice_left_context": 3, "num_coefficients": 13})
    meta, words = files.pop("meta.json"), {"dict": "a\t0.9\t0.3\t1.2\t0.8\tAA1\nab\ttʃ ã\n"}
    yield {"meta.json": meta}, files | words
    early = {key: value for key, value in json.loads(meta).items() if key != "phone_mapping"}
    del files["phones.txt"]
    text = "".join(
        f"{key}: {json.dumps(each, ensure_ascii=False)}\n" for key, each in early.items()
    )
    yield {"meta.yaml": text}, files | words
    # Most bytes of a real archive are packed data, whose checksum stops any change.
    system = System.random(0, "ab", ("",), dimensions=3)
    described = json.dumps({"version": "3", "features": {"num_coefficients": 1}})
    yield {"model.zip": packed(system.files() | {"meta.json": described})}, _WORDS


def ark():
    def compressed(kind, size):
        return b"\0B" + kind + struct.pack("<ffii", -1, 2, 3, 2) + bytes(range(size))

    matrix = np.arange(6.0).reshape(3, 2)
    entries = [encode([matrix], True), encode([matrix[0]], True), encode([matrix], False)]
    entries += [compressed(b"CM ", 22), compressed(b"CM2 ", 12), compressed(b"CM3 ", 6)]
    archive = b"".join(b"u%d %s" % pair for pair in enumerate(entries))
    yield {"feats.ark": archive}, {}
    yield {"feats.ark": b"a " + entries[2] + b"b  [ 1 2e3 ]\n"}, {}
    places = "a feats.ark:3\nb feats.ark:3[0:1,1:1]\nc ./feats.ark:3[:,0:0]\n"
    yield {"feats.scp": places, "feats.ark": archive}, {}


def model():
    for path in sorted(FORMATS.glob("*.senone")):
        yield {"model.senone": path.read_bytes()}, {}
