"""ELAN files that another library writes, and comparing two of them element by element."""

from pathlib import Path
from xml.etree import ElementTree

import pympi
import soundfile
from spoken import RATE, joined, new_sentences, quiet

from senone.demo import TEST_VOICES, speak

FRENCH = [
    "il faut mettre la boîte verte derrière la fenêtre",
    "nous avons trouvé trois chaises jaunes au marché",
    "ma sœur apporte une grande lampe dans la cuisine",
    "donnez-lui ces deux petits livres demain matin",
    "personne ne sait où est passé le vieux ballon",
]


def dialogue(count=8):
    """The speech of two voices in turn, and each turn's (speaker, start, end, text)."""
    voices, parts, turns, time = [*TEST_VOICES.values()], [], [], 0.0
    for n, text in enumerate(new_sentences(count)):
        parts += [quiet(0.4), speak(text, voices[n % 2], rate=RATE)]
        start, time = time + 0.4, time + 0.4 + len(parts[-1].samples) / RATE
        turns.append((("Ann", "Bo")[n % 2], round(start, 3), round(time, 3), text))
    return joined(*parts, quiet(0.4)).samples, turns


def save(path, samples):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE)


def write_eaf(path, tiers, media=None, origin=None):
    """`tiers` maps names to (participant, parent, spans).

    One with a parent is associated with it, or if `word` is in its name, subdivides it.
    """
    document = pympi.Eaf()
    document.remove_tier("default")
    document.add_linguistic_type("below", "Symbolic_Association", timealignable=False)
    document.add_linguistic_type("parts", "Symbolic_Subdivision", timealignable=False)
    if media:
        document.add_linked_file(f"file:///gone/{media}", f"./{media}", "audio/x-wav", origin)
    for name, (participant, parent, spans) in tiers.items():
        kind = "parts" if "word" in name else "below"
        document.add_tier(name, kind if parent else "default-lt", parent, part=participant)
        for start, end, text in spans:
            if parent:
                document.add_ref_annotation(name, parent, round(500 * (start + end)), text)
            else:
                document.add_annotation(name, round(1000 * start), round(1000 * end), text)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(pympi.Elan.to_string(document), "utf-8")


def spans_of(turns, speaker, text=lambda n, text: text):
    return [(a, b, text(n, words)) for n, (who, a, b, words) in enumerate(turns) if who == speaker]


def french(n, _):
    return FRENCH[n % len(FRENCH)]


def elements(path):
    """Each element as its tag, attributes and text, in order."""
    return [
        (e.tag, tuple(sorted(e.attrib.items())), "" if len(e) else e.text or "")
        for e in ElementTree.parse(path).iter()
    ]


def schema_errors(path, shared):
    from lxml import etree

    document = etree.parse(path)
    schema = etree.XMLSchema(
        file=str(shared / f"formats/elan/EAFv{document.getroot().get('VERSION')}.xsd")
    )
    schema.validate(document)
    return [error.message for error in schema.error_log]
