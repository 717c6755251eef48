"""Small changes that know the structure of a file, so that they get past its first checks.

Each function takes a `random.Random` and some content, and gives changed content.
"""

import copy
import json
import re
import struct
import zlib

import numpy as np
import safetensors.numpy

_TOKEN = re.compile(rb"-?\d[\d.e-]*|<[^<>\s]{1,30}>|[A-Za-z_\x80-\xff]+|\S")
_NUMBER = re.compile(rb"-?\d[\d.e-]*")
_LINE = re.compile(rb"(?m)^.*\n")
_WHOLE = [0, 1, -1, 2, 3, 7, 100, 255, 5000, 32767, 65536, 10**8, 2**31 - 1, -(2**31)]
_REAL = [0.0, 0.5, 1.0, -1.0, 1e-3, 1e-9, 1e-20, 1e-44, 900.0, 1e8, -1e8, 1e17, 1e29, -3e38, 3e38]
_REAL += [np.inf, -np.inf, np.nan]
_NUMBERS = [*_WHOLE, *_REAL, 2**32, 2**63, 10**30, 10**400, 1e308, -1e308, 1e-320]
_TEXTS = [*"\0\t\n\r \"'\\#*+-./:;<=>[]{}()|~?", "", "²", "٣", "İ", "\u0301", "\u00a0", "\u2028"]
_TEXTS += ["\ufeff", "\\377", "\\000", "\\040", '""', "9" * 5000, "<s>", "</s>", "<unk>", "sil"]
_TEXTS += ["sp", "a+", "+a", "none"]
_PIECES = [*(text.encode() for text in _TEXTS), b"\xff", b"\xc3"]
_TYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def of_text(random, content):
    """A number, a token or a line is replaced, moved, dropped or repeated."""
    pattern = random.choice([_NUMBER, _NUMBER, _TOKEN, _TOKEN, _TOKEN, _LINE])
    if not (found := list(pattern.finditer(content))) or random.random() < 0.05:
        return of_bytes(random, content)
    own, other, piece = random.choice(found), random.choice(found)[0], random.choice(_PIECES)
    choices = [other, other, other + own[0], b"", piece, own[0] + piece, piece + own[0]]
    choices += [own[0] * random.choice([2, 3, 1 + 20_000 // len(own[0])])]
    if pattern is _NUMBER:
        choices = [other, str(random.choice(_NUMBERS)).encode(), b"%d" % random.randint(-1, 9)]
    if pattern is _TOKEN and random.random() < 0.1:
        return content.replace(own[0], random.choice(choices[:-1]))
    return content[: own.start()] + random.choice(choices) + content[own.end() :]


def of_bytes(random, content):
    """Bytes are cut, flipped or copied, or a number of either byte order is written over them."""
    at, other = (random.randrange(len(content) + 1) for _ in range(2))
    # Kaldi writes its size before each number, and HTK a colon and a code.
    if (fields := list(re.finditer(rb"(?s)\x04|:.", content))) and random.random() < 0.6:
        at = random.choice(fields).end() + random.choice([0, 0, 0, 2, 4, 6, 8])
    order, whole = random.choice("<<>"), random.choice([*_WHOLE, *range(9)])
    new = random.choice(
        [
            struct.pack(order + "i", whole),
            struct.pack(order + "H", whole % 2**16),
            struct.pack(order + "f", random.choice(_REAL)),
            bytes(byte ^ 1 << random.randrange(8) for byte in content[at : at + 1]),
            content[other : other + random.randint(1, 40)],
        ]
    )
    rest = content[at + len(new) :]
    return (
        content[:at] + random.choices([new + rest, rest, new + content[at:], b""], [12, 1, 1, 1])[0]
    )


def of_data(random, data):
    """One value of nested JSON is replaced, dropped or repeated."""
    holder = [copy.deepcopy(data)]
    # Each kind of place is as likely as any other, however long the lists of words are.
    kinds = {}
    for path, parent, key in _places(holder, ()):
        kinds.setdefault(path, []).append((parent, key))
    places = [*kinds.values()]
    parent, key = random.choice(random.choice(places))
    old = parent[key]
    alike = [p[k] for each in places for p, k in each[:3] if type(p[k]) is type(old)] or [old]
    choices = [random.choice(alike), random.choice([None, True, 0, "", "a", [], {}, [old]])]
    if isinstance(old, bool):
        choices += [not old] * 4
    elif isinstance(old, int | float | None):
        choices += [*random.sample(_NUMBERS, 3), (old or 0) + random.choice([-1, 1])]
    elif isinstance(old, str):
        text = of_text(random, old.encode(errors="replace")).decode(errors="replace")
        choices += [text, random.choice([*_TEXTS, "\ud800"])]
    elif isinstance(old, list):
        choices += [old[1:], old[:-1], old[::-1], old * 2, old + old[-1:], old[:1] * 40]
    parent[key] = random.choice(choices)
    if parent is not holder and random.random() < 0.08:
        del parent[key]
    return holder[0]


def _places(parent, path):
    keys = [*parent] if isinstance(parent, dict) else range(len(parent))
    for key in keys:
        own = (*path, key if isinstance(key, str) and (len(keys) < 30) else "")
        yield own, parent, key
        if isinstance(parent[key], dict | list):
            yield from _places(parent[key], own)


def of_json(random, content):
    try:
        return json.dumps(of_data(random, json.loads(content))).encode()
    except (ValueError, OverflowError):  # after an earlier change
        return of_text(random, content)


def of_array(random, array):
    """Its type, its shape or some of its values change."""
    if not (array.size and array.ndim) or random.random() < 0.15:
        shapes = [array.ravel(), array[None], array.T, array.ravel()[:0], array.sum()]
        return random.choice([*shapes, array[..., 1:]] if array.ndim else shapes)
    with np.errstate(all="ignore"):
        if random.random() < 0.25:
            return array.astype(random.choice(_TYPES))
        flat = array.flatten()
        at = random.choice([0, len(flat) - 1, *random.choices(range(len(flat)), k=3)])
        near = [flat[at].item() + step for step in (-1, 1)]
        wild = random.choices(_REAL if array.dtype.kind == "f" else [*_WHOLE, len(flat)], k=3)
        value = np.array(random.choice([*near, *wild, random.choice(flat)])).astype(array.dtype)
        flat[at : at + random.choice([1, 1, 1, 5, len(flat)])] = value
    return flat.reshape(array.shape)


def of_safetensors(random, content):
    """The description or an array changes, and the checksum is made right again."""
    try:
        arrays = safetensors.numpy.load(content)
        layout = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        ((mark, header),) = layout["__metadata__"].items()
        header, description = {**json.loads(header)}, arrays["description"].tobytes()
    except Exception:  # after an earlier change
        return of_bytes(random, content)
    if (chance := random.random()) < 0.5:
        arrays["description"] = np.frombuffer(of_json(random, description), np.uint8)
    elif chance < 0.96:
        name = random.choice(sorted(arrays))
        arrays[name] = np.array(of_array(random, arrays[name]), order="C")
    header["crc32"] = zlib.crc32(b"".join(arrays[name].tobytes() for name in sorted(arrays)))
    header = of_data(random, header) if chance > 0.99 else header
    content = safetensors.numpy.save(arrays, {mark: json.dumps(header)})
    if 0.96 <= chance <= 0.99:
        stop = 8 + int.from_bytes(content[:8], "little")
        layout = of_json(random, content[8:stop])
        return len(layout).to_bytes(8, "little") + layout + content[stop:]
    return content


def mutated(random, name, content):
    """A change that suits the file."""
    if name.endswith((".senone", ".bin")):
        return of_safetensors(random, content)
    if name.endswith(".json") and random.random() < 0.9:
        return of_json(random, content)
    return (of_bytes if b"\0" in content and random.random() < 0.85 else of_text)(random, content)
