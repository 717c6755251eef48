"""Spelling by ordered letter-to-phone rules; docs/text.md describes the file."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from senone.corpus.orthography import Orthography
from senone.corpus.text import is_letter, is_tag, normalise
from senone.lexicon.letters import is_silent, unaccented
from senone.lexicon.pronunciation import Phones, Pronunciation, Pronunciations
from senone.lexicon.spreadsheets import unquoted
from senone.lm.subword_marks import Subword
from senone.runtime.errors import SenoneError
from senone.runtime.files import PathLike, read_text

MOST_RULES = 2000
_BUILT_IN = Path(__file__).with_name("data")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_CLASS = re.compile(r"<\w+>")
_SYNTAX = re.compile(r"<\w+>|[$^_]")
_UNSEEN = " "
_ONE_LETTER = re.compile(r"\[(.)\]")
_FORM = "expected `LETTERS -> PHONES`, `LETTERS -> PHONES / LEFT _ RIGHT` or `<CLASS> = LETTERS`"


class Rules:
    """Reads a word from left to right, applying at each place the first rule that fits."""

    def __init__(self, text: str, source: str = "rules") -> None:
        """`text` is the content of a rule file, and `source` names it in messages."""
        self.text = text
        lines = [
            _COMMENT.sub("", line).replace("→", " -> ").split()
            for line in unquoted(text).splitlines()
        ]
        self.orthography = _orthography(lines)
        self.letters = frozenset(
            normalise(" ".join(chain.from_iterable(lines))) + self.orthography.capitals
        )
        """The characters that the file mentions."""
        classes: dict[str, str] = {}
        patterns: list[str] = []
        self._phones: list[tuple[str, ...]] = [()]

        def key(field: str) -> str:
            return field if _CLASS.fullmatch(field.lstrip("!")) else self.orthography.key(field)

        for number, fields in enumerate(lines, 1):
            try:
                if fields[1:2] == ["="] and _CLASS.fullmatch(fields[0]):
                    classes[fields[0]] = _members([*map(key, fields[2:])], classes)
                elif fields:
                    pattern, phones = _rule(fields, classes, key)
                    patterns.append(pattern)
                    self._phones.append(phones)
            except ValueError as error:
                raise SenoneError(f"{source}, line {number}: {error}") from error
        if not 0 < len(patterns) <= MOST_RULES:
            raise SenoneError(f"{source} has {len(patterns)} rules; it needs 1 to {MOST_RULES}")
        # Most files end in a list of single letters, which is faster as a table.
        self._letters: dict[str, tuple[str, ...]] = {}
        while patterns and (letter := _ONE_LETTER.fullmatch(patterns[-1])):
            patterns.pop()
            self._letters[letter[1]] = self._phones.pop()
        # The empty group that ends a branch tells which rule it was. The last takes what is left.
        self._pattern = re.compile("".join(f"{pattern}()|" for pattern in patterns) + "(?s:.)")

    def spell(self, words: Sequence[str]) -> list[Pronunciations]:
        """One pronunciation of each word, or none if it has a letter that no rule reads."""
        return [() if is_tag(word) else self._spell(word) for word in words]

    def spell_subwords(self, pieces: Sequence[Subword]) -> list[Pronunciations]:
        """The same for word pieces. Beyond a join stands a letter that is of no class."""
        return [self._spell(*piece) for piece in pieces]

    def substitutions(self, word: str) -> tuple[tuple[str, Phones], ...]:
        """The accented letters of `word` that no rule mentions, and what they are read as."""
        unread = (c for c in dict.fromkeys(word) if not c.isascii() and c not in self.letters)
        return tuple((c, tuple(base)) for c in unread if (base := unaccented(c)) != c)

    def _spell(self, word: str, continues: bool = False, joins: bool = False) -> Pronunciations:
        phones: list[str] = []
        word = self.orthography.key(word)
        if not self.letters.issuperset(word):
            word = word.translate({ord(c): "".join(base) for c, base in self.substitutions(word)})
        text = _UNSEEN * continues + word + _UNSEEN * joins
        for match in self._pattern.finditer(text, continues):
            if joins and match.end() == len(text):
                break
            if rule := match.lastindex:
                phones += self._phones[rule]
            elif (letter := match[0]) in self._letters:
                phones += self._letters[letter]
            elif not is_silent(letter):
                return ()
        return (Pronunciation(tuple(phones)),) if phones else ()


def read_rules(rules: PathLike) -> Rules:
    """The rules in a file, or the built-in ones of that name."""
    built_in = {path.stem: path for path in _BUILT_IN.glob("*.rules")}
    # A corpus folder may well have the language's name.
    path = rules if Path(rules).is_file() else built_in.get(str(rules).lower(), rules)
    if not Path(path).exists():
        raise SenoneError(f"no rule file {rules}; the built-in rules are: {', '.join(built_in)}")
    return Rules(read_text(path), str(rules))


def _orthography(lines: list[list[str]]) -> Orthography:
    """The marks that rules give a sound, and the capitals that they read unlike small letters."""
    classes = {fields[0]: fields[2:] for fields in lines if fields[1:2] == ["="]}
    characters: set[str] = set()
    readings: dict[tuple[str, ...], dict[str, list[str]]] = {}
    for letters, rest in (_cut(fields, "->") for fields in lines if "->" in fields):
        phones, context = _cut(rest, "/")
        focus = "".join(letters)
        readings.setdefault((normalise(focus), *context), {}).setdefault(focus, phones)
        neighbours = [f.removeprefix("!") or f for f in context if f not in ("^", "$", "_")]
        for field in (*letters, *neighbours) if phones else ():
            members = classes.get(field, [field])
            characters.update(*(normalise(m) for m in members if not _CLASS.fullmatch(m)))
    capitals = {
        letter
        for cases in readings.values()
        if len(set(map(tuple, cases.values()))) > 1
        for letter in filter(str.isupper, "".join(cases))
    }
    marks = sorted(c for c in characters if not is_letter(c))
    return Orthography("".join(marks), "", "".join(sorted(capitals)))


def _letters(field: str, classes: dict[str, str]) -> list[str]:
    """For each letter that `field` stands for, the characters that it may be."""
    if not _CLASS.fullmatch(field):
        if len(field) > 1 and (match := _SYNTAX.search(field)):
            raise ValueError(f"put spaces around {match[0]} in {field}")
        return list(field)
    if field not in classes:
        raise ValueError(f"the class {field} is not defined above")
    return [classes[field]]


def _members(fields: list[str], classes: dict[str, str]) -> str:
    members = [_letters(field, classes) for field in fields]
    if not members or any(len(member) != 1 for member in members):
        raise ValueError("a class lists single letters or other classes, with spaces between them")
    return "".join(sorted(set("".join(member[0] for member in members))))


def _sequence(fields: list[str], classes: dict[str, str]) -> str:
    letters = (letter for field in fields for letter in _letters(field, classes))
    return "".join(f"[{re.escape(letter)}]" for letter in letters)


def _context(fields: list[str], classes: dict[str, str], *, left: bool) -> str:
    """A pattern of fixed width. Its outermost item may be a word edge or negated."""
    if not fields:
        return ""
    outer, inner = (fields[0], fields[1:]) if left else (fields[-1], fields[:-1])
    if outer == ("$" if left else "^") or any(f in ("^", "$") or f[0] == "!" for f in inner):
        raise ValueError("^ can only begin a context, $ only end it, and ! only mark its far end")
    absent = "(?<!{})" if left else "(?!{})"
    if outer in ("^", "$"):
        far = absent.format("[^-]")
    elif outer.startswith("!") and outer != "!":
        far = absent.format(_sequence([outer[1:]], classes))
    else:
        far = _sequence([outer], classes)
    return far + _sequence(inner, classes) if left else _sequence(inner, classes) + far


def _rule(
    fields: list[str], classes: dict[str, str], key: Callable[[str], str]
) -> tuple[str, tuple[str, ...]]:
    """The pattern and the phones of a rule."""
    if fields.count("->") != 1:
        raise ValueError(f"{_FORM}, with spaces between the parts")
    letters, rest = _cut(fields, "->")
    phones, context = _cut(rest, "/")
    letters, context = [*map(key, letters)], [*map(key, context)]
    if ("/" in rest and context.count("_") != 1) or any(p[0] in "/_" for p in phones):
        raise ValueError(f"{_FORM}, with spaces around / and _")
    before, after = _cut(context, "_")
    if not (letters or before or after):
        raise ValueError("a rule with no letters needs a context")
    if "^" in letters or "$" in letters:
        raise ValueError("word edges belong in the context, as in `e -> / _ $`")
    focus = _sequence(letters, classes)
    # The letters come first, as `re` then passes over most rules at a glance.
    pattern = focus
    if before:
        pattern += f"(?<={_context(before, classes, left=True)}{focus})"
    if after:
        pattern += f"(?={_context(after, classes, left=False)})"
    return pattern, tuple(unicodedata.normalize("NFC", phone) for phone in phones)


def _cut(fields: list[str], separator: str) -> tuple[list[str], list[str]]:
    place = fields.index(separator) if separator in fields else len(fields)
    return fields[:place], fields[place + 1 :]
