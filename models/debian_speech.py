"""Speech and music in Debian's packages, which are unpacked (`dpkg -x`) under one folder."""

import gzip
import re

import av
import numpy as np

from senone.corpus import Utterance, utterance_from_samples

RATE = 16_000
FESTVOX = "usr/share/festival/voices/russian/msu_ru_nsh_clunits"
TRAINING_MUSIC = ("macroform-cold_day", "macroform-robot_dity", "macroform-the_simplicity")
TEST_MUSIC = ("manolo_camp-morning_coffee", "reno_project-system")
_NOT_AS_SPOKEN = re.compile(r"[\d\[\]<>()*#@/]|[A-Z]{2}")


def _g722(path):
    with av.open(str(path), format="g722") as file:
        return np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])


def music(root, tracks):
    """Some tracks of asterisk-moh-opsound-g722, one after another."""
    folder = root / "usr/share/asterisk/moh"
    return np.concatenate([_g722(folder / f"{name}.g722") for name in tracks]) / np.float32(32768)


def asterisk(root, language):
    """The prompts of asterisk-core-sounds-LANGUAGE and its -g722 whose text is plain words."""
    (folder,) = (root / "usr/share/asterisk/sounds").glob(f"{language}_*")
    listing = root / f"usr/share/doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz"
    lines = gzip.decompress(listing.read_bytes()).decode("utf-8-sig")
    for name, text in dict(re.findall(r"^([\w/-]+): *(.+)", lines, re.MULTILINE)).items():
        path = folder / f"{name}.g722"
        is_spelling = name.startswith(("letters/", "silence/"))
        if path.exists() and not is_spelling and not _NOT_AS_SPOKEN.search(text):
            yield utterance_from_samples(_g722(path), RATE, text, language)


def festvox(root):
    """The sentences of festvox-ru, without their stress marks."""
    lines = (root / FESTVOX / "etc/txt.done.data").read_text("utf-8")
    for name, text in re.findall(r'\( (\S+) "(.*)" \)', lines):
        audio = root / FESTVOX / "wav" / f"{name}.wav"
        yield Utterance(name, "nsh", audio, name, text.replace("+", ""), name=name)


def fillets(root):
    """The Czech lines of the two fish, from fillets-ng-data and fillets-ng-data-cs."""
    game = root / "usr/share/games/fillets-ng"
    for script in sorted(game.glob("script/*/dialogs_cs.lua")):
        pattern = r'dialogId\("([^"]+)", "font_(small|big)",.*\s+dialogStr\("(.*)"\)'
        for name, fish, text in re.findall(pattern, script.read_text("utf-8")):
            audio = game / "sound" / script.parent.name / "cs" / f"{name}.ogg"
            if audio.exists() and not _NOT_AS_SPOKEN.search(text):
                key = f"{script.parent.name}-{name}"
                yield Utterance(key, fish, audio, key, text, name=key)
