"""ELAN's files (EAF 2.7 to 3.0): their tiers and media, and additions that change nothing else.

The XML tree is edited as it is. pympi-ling, the usual library, would drop the annotations' links to
vocabularies, languages and lexicons, and every `REF_LINK_SET`.
"""

import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from heapq import merge
from itertools import count
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from senone.labels.timeline import PLACEHOLDER, Tier, unused
from senone.runtime.errors import SenoneError
from senone.runtime.files import read_bytes

AUTHOR = "senone"
_BLANK = f"""<ANNOTATION_DOCUMENT AUTHOR="{AUTHOR}" DATE="{{}}" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
 xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds"/><TIME_ORDER/></ANNOTATION_DOCUMENT>"""
# The schema's order, as far as we add to it.
_ORDER = (
    *("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE"),
    *("CONSTRAINT", "MEDIA_DESCRIPTOR", "LINKED_FILE_DESCRIPTOR", "PROPERTY"),
)
_MIME_TYPES = {".wav": "audio/x-wav", ".mp4": "video/mp4"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_RELATIVE, _LAST_ID = "RELATIVE_MEDIA_URL", "lastUsedAnnotationId"

_Times = tuple[float, float]
"""Start and end in the file's milliseconds."""


class Eaf:
    """The file `path`, or a new one. Times are seconds in the recording `audio`."""

    def __init__(self, path: Path | None = None, audio: Path | None = None) -> None:
        self._path, self._audio = path, audio
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        content = read_bytes(path, text=True) if path else _BLANK.format(now).encode()
        try:
            self._document = _parse(content)
            self._root = _child(self._document, "ANNOTATION_DOCUMENT")
            self._header, self._slots = (_child(self._root, t) for t in ("HEADER", "TIME_ORDER"))
            if (units := self._header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
                raise ValueError(f"its times are in {units}")
            self._media = self._header.findall("MEDIA_DESCRIPTOR")
            self._origin = int(_milliseconds(self._descriptor().get("TIME_ORIGIN", "0")))
            self._tiers = {tier.attrib["TIER_ID"]: tier for tier in self._root.findall("TIER")}
            if len(self._tiers) < len(self._root.findall("TIER")):
                raise ValueError("two tiers have one name")
            self._times = {
                slot.attrib["TIME_SLOT_ID"]: _milliseconds(slot.get("TIME_VALUE"))
                for slot in self._slots.findall("TIME_SLOT")
            }
            self._spans: dict[str, _Times] = {}
            self._rows: dict[str, dict[_Times, list[Element]]] = {}
            for name in self._tiers:
                self._read_tier(name)
        except (ElementTree.ParseError, ValueError, LookupError, RecursionError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise SenoneError(
                f"{path} is not a whole ELAN file ({cause}); open it in ELAN and save it again"
            ) from error
        numbers = [id[1:] for id in self._spans if id[:1] == "a"] + [self._last_id().text or ""]
        used = (int(number) for number in numbers if number.isdecimal() and len(number) < 19)
        self._added: dict[Element, int] = {}
        """The tiers that have new annotations at their ends, and the place of the first."""
        self._new_slots: list[Element] = []
        self._numbers = count(max(used, default=0) + 1)

    @property
    def is_draft(self) -> bool:
        """Whether senone made it, and ELAN has not saved it since, which gives it a URN."""
        has_urn = self._header.find("PROPERTY[@NAME='URN']") is not None
        return self._root.get("AUTHOR") == AUTHOR and not has_urn

    def _read_tier(self, name: str) -> dict[_Times, list[Element]]:
        """Its annotations by their span. Those with no times of their own share one."""
        if name in self._rows:
            return self._rows[name]
        tier, annotations = (
            self._tiers[name],
            self._tiers[name].findall("ANNOTATION/*[@ANNOTATION_ID]"),
        )
        above = self._read_tier(parent) if (parent := tier.get("PARENT_REF")) else {}
        is_symbolic = self._type(name).get("CONSTRAINTS", "").startswith("Symbolic")
        rows: dict[_Times, list[Element]] = {span: [] for span in above if is_symbolic}
        if any(annotation.tag == "REF_ANNOTATION" for annotation in annotations):
            spans = [self._spans[annotation.attrib["ANNOTATION_REF"]] for annotation in annotations]
        else:
            times = [self._times[a.attrib[f"TIME_SLOT_REF{n}"]] for a in annotations for n in "12"]
            starts, ends = _carried(times, 0.0)[::2], _carried(times[::-1], math.inf)[::-1][1::2]
            spans = [*zip(starts, ends, strict=True)]
        for annotation, span in zip(annotations, spans, strict=True):
            self._spans[annotation.attrib["ANNOTATION_ID"]] = span
            _child(annotation, "ANNOTATION_VALUE")
            rows.setdefault(span, []).append(annotation)
        self._rows[name] = rows
        return rows

    def _type(self, tier: str) -> Element:
        name = self._tiers[tier].get("LINGUISTIC_TYPE_REF")
        types = self._root.findall("LINGUISTIC_TYPE")
        return next((t for t in types if t.get("LINGUISTIC_TYPE_ID") == name), Element(""))

    def _seconds(self, span: _Times) -> tuple[float, float]:
        return (span[0] + self._origin) / 1000, (span[1] + self._origin) / 1000

    def tiers(self) -> list[Tier]:
        """All tiers, in the file's order.

        Annotations with no times of their own are joined over the span that holds them. A symbolic
        tier has an empty annotation wherever it has none under its parent.
        """
        return [
            Tier(
                name,
                sorted(
                    (*self._seconds(span), " ".join(filter(None, map(_value, annotations))))
                    for span, annotations in self._rows[name].items()
                ),
                participant=tier.get("PARTICIPANT", "").strip(),
                parent=tier.get("PARENT_REF", ""),
                kind=tier.get("LINGUISTIC_TYPE_REF", ""),
                has_vocabulary="CONTROLLED_VOCABULARY_REF" in self._type(name).attrib,
                is_subdivision="Subdivision" in self._type(name).get("CONSTRAINTS", ""),
            )
            for name, tier in self._tiers.items()
        ]

    def media(self) -> list[Path]:
        """The linked recordings that are there: the sound files first, and then the videos."""
        sounds_first = sorted(self._media, key=lambda m: "video" in m.get("MIME_TYPE", ""))
        return [*dict.fromkeys(file for m in sounds_first for file in self._files(m)[:1])]

    def _files(self, descriptor: Element) -> list[Path]:
        """Where ELAN would find it: by the relative link, beside this file, or by the absolute."""
        relative, absolute = (_path(descriptor.get(key, "")) for key in (_RELATIVE, "MEDIA_URL"))
        links = [relative, Path(relative).name, Path(absolute).name, absolute]
        folder = self._path.parent if self._path else Path()
        files = (os.path.normpath(folder / form(link)) for link in links for form in (str, unquote))
        return [Path(file) for file in files if os.path.isfile(file)]  # noqa: PTH113

    def _descriptor(self) -> Element:
        """That of the recording: by its name, by its stem, or else the first of its kind."""
        audio = self._audio or Path()

        def likeness(descriptor: Element) -> tuple[bool, ...]:
            link = Path(_path(descriptor.get(_RELATIVE) or descriptor.get("MEDIA_URL", "")))
            same = link.name == audio.name, link.stem == audio.stem, link.suffix == audio.suffix
            return self._links_audio(descriptor), *same

        return max(self._media, key=likeness, default=Element(""))

    def _links_audio(self, descriptor: Element) -> bool:
        audio = self._audio
        return bool(audio and audio.exists() and any(map(audio.samefile, self._files(descriptor))))

    def fill(self, name: str, texts: Mapping[float, str]) -> None:
        """Write texts into the tier's empty annotations that start at their times."""
        for span, row in self._rows[name].items():
            text = texts.get(max(self._seconds(span)[0], 0))
            if text and "".join(map(_value, row)).strip() in ("", PLACEHOLDER):
                _child(self._annotation(name, span), "ANNOTATION_VALUE").text = text

    def _annotation(self, name: str, span: _Times) -> Element:
        """The tier's first in that span. One of a symbolic tier is made if there is none."""
        if not (row := self._rows[name][span]):
            tier = self._tiers[name]
            parent = self._annotation(tier.attrib["PARENT_REF"], span).attrib["ANNOTATION_ID"]
            row.append(self._new(tier, "REF_ANNOTATION", span, {"ANNOTATION_REF": parent}))
        return row[0]

    def _new(self, tier: Element, tag: str, span: _Times, links: dict[str, str]) -> Element:
        id = f"a{next(self._numbers)}"
        annotation = SubElement(SubElement(tier, "ANNOTATION"), tag, {"ANNOTATION_ID": id} | links)
        SubElement(annotation, "ANNOTATION_VALUE")
        self._added.setdefault(tier, len(tier) - 1)
        self._spans[id] = span
        return annotation

    def add(self, tier: Tier) -> str:
        """Add a tier, whose annotations lie within those of any parent. Returns its name."""
        parent, name = tier.parent, unused(tier.name, self._tiers)
        while parent and not self._is_timed(parent):
            parent = self._tiers[parent].get("PARENT_REF", "")
        kind = f"{AUTHOR} alignment" if parent else f"{AUTHOR} annotation"
        constraint = {"CONSTRAINTS": "Included_In"} if parent else {}
        timed = {"GRAPHIC_REFERENCES": "false", "TIME_ALIGNABLE": "true"}
        _ensure(self._root, "LINGUISTIC_TYPE", {"LINGUISTIC_TYPE_ID": kind} | timed | constraint)
        if parent:
            about = {"DESCRIPTION": "Annotations within the times of their parent, with gaps"}
            _ensure(self._root, "CONSTRAINT", {"STEREOTYPE": "Included_In"} | about)
        links = {"PARENT_REF": parent, "PARTICIPANT": tier.participant}
        attributes = {"TIER_ID": name, "LINGUISTIC_TYPE_REF": kind}
        element = _ensure(self._root, "TIER", attributes | {k: v for k, v in links.items() if v})
        self._tiers[name], time = element, 0
        ids = (id for n in count(len(self._times) + 1) if (id := f"ts{n}") not in self._times)
        for start, end, text in tier.spans:  # ELAN allows neither overlaps nor spans of no length.
            start = max(round(start * 1000) - self._origin, time)
            time = max(round(end * 1000) - self._origin, start + 1)
            references = {"TIME_SLOT_REF1": next(ids), "TIME_SLOT_REF2": next(ids)}
            for id, value in zip(references.values(), (start, time), strict=True):
                self._times[id] = value
                self._new_slots.append(Element("TIME_SLOT", TIME_SLOT_ID=id, TIME_VALUE=str(value)))
            self._new(element, "ALIGNABLE_ANNOTATION", (start, time), references)[0].text = text
        return name

    def _is_timed(self, name: str) -> bool:
        """Whether the tier and each of its annotations have times of their own."""
        annotations = self._tiers[name].findall("ANNOTATION/ALIGNABLE_ANNOTATION")
        times = [self._times[a.attrib[f"TIME_SLOT_REF{n}"]] for a in annotations for n in "12"]
        return bool(times) and not any(map(math.isnan, times))

    def _last_id(self) -> Element:
        return next(iter(self._header.findall(f"PROPERTY[@NAME='{_LAST_ID}']")), Element(""))

    def text(self, path: Path) -> str:
        """The content for the file `path`, with links that lead from there to the media."""
        self._link(path.parent)
        # A slot with no time is placed by its order, so it stays behind the one before it.
        self._slots[:] = merge([*self._slots], sorted(self._new_slots, key=_time), key=_time)
        self._new_slots.clear()
        for tier, first in self._added.items():
            tier[:] = merge(tier[:first], sorted(tier[first:], key=self._start), key=self._start)
        if self._added:
            last = _ensure(self._header, "PROPERTY", {"NAME": _LAST_ID})
            last.text = str(next(self._numbers) - 1)
        ElementTree.indent(self._root, "    ")
        items = (ElementTree.tostring(item, "unicode") for item in self._document)
        text = "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *items, ""])
        # Empty elements are spelled as ELAN does, so that a diff shows only what is new.
        text = text.replace("<ANNOTATION_VALUE />", "<ANNOTATION_VALUE></ANNOTATION_VALUE>")
        return _NOT_IN_XML.sub("\ufffd", text.replace('" />', '"/>').replace("\r", "&#13;"))

    def _start(self, item: Element) -> float:
        return self._spans.get(item[0].get("ANNOTATION_ID", ""), (0.0,))[0] if len(item) else 0.0

    def _link(self, folder: Path) -> None:
        """Relative links follow the file. The recording gets one, in place of any stale one."""
        descriptor, home = self._descriptor(), self._path.parent if self._path else folder
        is_ours = self._links_audio(descriptor)
        is_stale = bool(descriptor.tag) and not self._files(descriptor)
        for element in self._header if os.path.realpath(home) != os.path.realpath(folder) else ():
            for key in {_RELATIVE, "RELATIVE_LINK_URL"} & element.attrib.keys():
                element.set(key, _link(home / _path(element.attrib[key]), folder))
        if not (audio := self._audio):
            return
        suffix = Path(descriptor.get("MEDIA_URL", "")).suffix
        if not (is_ours or (is_stale and suffix.lower() == audio.suffix.lower())):
            url = f"file:///{Path(os.path.realpath(audio)).as_posix().lstrip('/')}"
            kind = {"MIME_TYPE": _MIME_TYPES.get(audio.suffix.lower(), "audio/*")}
            origin = {"TIME_ORIGIN": str(self._origin)} if self._origin else {}
            descriptor = _ensure(
                self._header, "MEDIA_DESCRIPTOR", {"MEDIA_URL": url} | kind | origin
            )
        with suppress(OSError):
            if audio.samefile(folder / _path(descriptor.get(_RELATIVE, ""))):
                return
        descriptor.set(_RELATIVE, _link(audio, folder))


def _parse(content: bytes) -> Element:
    """An element that holds the root, and the comments around it."""
    builder = ElementTree.TreeBuilder(insert_comments=True, insert_pis=True)
    document = builder.start("document", {})
    parser = ElementTree.XMLParser(target=builder)
    parser.feed(content)
    parser.close()
    return document


def _child(parent: Element, tag: str) -> Element:
    if (child := parent.find(tag)) is None:
        raise KeyError(tag)
    return child


def _ensure(parent: Element, tag: str, attributes: dict[str, str]) -> Element:
    """The child that the first of `attributes` names, added in the schema's order if need be."""
    key, earlier = next(iter(attributes)), _ORDER[: _ORDER.index(tag) + 1]
    for child in parent.findall(tag):
        if child.get(key) == attributes[key]:
            return child
    place = max((n + 1 for n, child in enumerate(parent) if child.tag in earlier), default=0)
    parent.insert(place, child := Element(tag, attributes))
    return child


def _milliseconds(text: str | None) -> float:
    """NaN for a time that is not set."""
    if text is not None and not abs(float(text)) < 2**32:
        raise ValueError(f"{text[:20]} is no time")
    return math.nan if text is None else float(text)


def _time(slot: Element) -> float:
    return float(slot.get("TIME_VALUE", 0))


def _value(annotation: Element) -> str:
    return "".join(_child(annotation, "ANNOTATION_VALUE").itertext())


def _carried(times: list[float], first: float) -> list[float]:
    """With each NaN replaced by the time before it."""
    last = first
    return [last := last if math.isnan(time) else time for time in times]


def _path(url: str) -> str:
    """ELAN writes a path as it is, after `file:` and some slashes."""
    return re.sub(r"^file:(/*(?=[a-zA-Z]:|\.\.?/)|//(?=/))?", "", url.replace("\\", "/"))


def _link(file: Path, folder: Path) -> str:
    file = Path(os.path.realpath(file.parent), file.name)
    try:
        link = Path(os.path.relpath(file, os.path.realpath(folder))).as_posix()
    except ValueError:  # It is on another drive.
        return f"file:///{file.as_posix()}"
    return link if link.startswith("../") else f"./{link}"
