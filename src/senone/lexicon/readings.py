"""How a token of digits, signs and letters is read aloud in any language, as a pattern."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import groupby

from senone.corpus.text import is_letter, is_punctuation
from senone.lexicon.networks import AS_WRITTEN, any_phrase, either, in_order
from senone.lexicon.numbers import CURRENCIES, SOFT_HYPHEN, Language

MONEY = f"[{''.join(CURRENCIES)}]"
YEARS = range(1100, 2100)
ANY_COUNT = (5, 2, 1, 1.5)  # between them, they take each form of a noun
_LONGEST_NUMBER = 15  # digits
_LONGEST_ORDINAL = 4
_SUPERSCRIPTS = re.compile(r"(?<![^\W\d])[⁰¹²³⁴-⁹]+")
_VULGAR_FRACTION = re.compile("(?<=[0-9])(?=[¼-¾⅐-⅞])")

Form = tuple[str, Callable[..., str]]
"""A regular expression, and what makes a pattern from its groups."""


def plain_form(token: str) -> str:
    """In NFKC, with ASCII's digits and dashes; `3½` is `3 1/2`, and `10²` is `10^2`."""
    if token.isascii():
        return token
    token = _VULGAR_FRACTION.sub(" ", _SUPERSCRIPTS.sub(r"^\g<0>", token)).replace("№", "#")
    token = unicodedata.normalize("NFKC", token).translate(str.maketrans("⁄−–‐’٫٬٪", "/---'.,%"))
    return re.sub(r"\d", lambda digit: str(int(digit[0])), token)


class Reader:
    """Reads a token in each of the `forms` that it has. One that has none is read run by run."""

    def __init__(self, language: Language) -> None:
        self.language = language

    @cached_property
    def _number(self) -> str:
        """A regular expression with no groups."""
        group, point = (". ", ",") if self.language.has_decimal_comma else (", ", ".")
        grouped = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2,3}}){{0,3}}[{group}][0-9]{{3}}(?![0-9])"
        return rf"(?:{grouped}|[0-9]+)(?:[{point}][0-9]+)?"

    @cached_property
    def forms(self) -> list[Form]:
        """They are matched in any case."""
        return [
            (f"({self._number})", self.number),
            (rf"({MONEY}|%) ?({self._number})", lambda sign, number: self.amount(number, sign)),
            (rf"({self._number})([^\d ,.\-].*)", self.amount),
            (r"([0-9]{1,4})[-:']?([^\W\d]{1,6})", self._inflected),
            (rf"-({MONEY}?\.?[0-9].*)", lambda size: self._filled(self.minus, self.token(size))),
        ]

    @cached_property
    def minus(self) -> list[str]:
        """The words of a negative number, with `{}` for its size."""
        return self.language.minus()

    def token(self, token: str) -> str:
        """The readings of a token in its `plain_form`."""
        matches = ((re.fullmatch(form, token, re.IGNORECASE), read) for form, read in self.forms)
        ways = either(*(read(*match.groups()) for match, read in matches if match))
        return ways or self.runs(token)

    def in_context(self, token: str, before: str, after: str) -> str:
        """Those that the text around a token suggests, or else none."""
        if before[-2:-1].isdecimal() and before[-1] == " " and not token[0].isdecimal():
            units = self.unit(token, ANY_COUNT)
            return units and either(units, AS_WRITTEN)
        return ""

    def runs(self, token: str) -> str:
        """The numbers, words and signs of a token such as `MP3` or `12:30`, in turn."""
        ways = []
        for n, part in enumerate(re.split(f"({self._number})", token)):
            if n % 2:
                ways.append(self.number(part))
                continue
            for is_word, run in groupby(part, lambda c: is_letter(c) or c == "'"):
                text = "".join(run)
                ways += [self.word(text)] if is_word else map(self.sign, text)
        return in_order(*ways).strip()

    def word(self, run: str) -> str:
        """A run of letters."""
        return run.strip("'").lower() or " "

    def sign(self, sign: str) -> str:
        """One that is silent gives a space."""
        if sign == "." and (point := any_phrase(self.language.points())):
            return f"(|{point})"
        if sign == " " or is_punctuation(sign):
            return " "
        return self.language.conjunction() if sign == "&" else self.unit(sign, ANY_COUNT)

    def number(self, number: str, *, is_count: bool = False) -> str:
        """Bare digits may also be a year, an ordinal, or a code that is read digit by digit."""
        whole, fraction = self.parts_of(number)
        if fraction:
            point = any_phrase(self.language.points()) or " "
            return in_order(self.number(whole, is_count=True), point, self.decimals(fraction))
        if (whole[0] == "0" and len(whole) > 1) or len(whole) > _LONGEST_NUMBER:
            return self.digits(whole)
        if " " in number:
            separately = in_order(*map(self.number, number.split()))
            return either(self.cardinal(int(whole)), separately)
        if is_count or whole != number:
            return self.cardinal(int(whole))
        return self.bare(whole)

    def parts_of(self, number: str) -> tuple[str, str]:
        """The digits before and after the decimal mark."""
        whole, _, fraction = number.partition("," if self.language.has_decimal_comma else ".")
        return re.sub("[., ]", "", whole), fraction

    def bare(self, digits: str) -> str:
        """Digits with no mark and no unit."""
        value, language = int(digits), self.language
        years = language.years(value) if value in YEARS else []
        ordinals = language.ordinals(value) if 0 < value < 10**_LONGEST_ORDINAL else []
        return either(
            any_phrase([*self._also_without_one(years, value), *self.cardinals(value)]),
            any_phrase(self._also_without_one(ordinals, value)),
            self.digits(digits) if len(digits) > 2 else "",
        )

    def cardinals(self, value: int) -> list[str]:
        """As phrases."""
        return self._also_without_one(self.language.cardinals(value), value)

    def _also_without_one(self, ways: list[str], value: int) -> list[str]:
        """Many languages may leave out the `one` of a hundred or a thousand."""
        ones = self.language.cardinals(1)
        splits = (re.split(f"[ {SOFT_HYPHEN}]", way, maxsplit=1) for way in ways)
        has_one = str(value)[0] == "1" and len(str(value)) in (3, 4, 7)
        return ways + [parts[1] for parts in splits if has_one and parts[1:] and parts[0] in ones]

    def cardinal(self, value: int) -> str:
        """In any gender and case."""
        return any_phrase(self.cardinals(value))

    def digits(self, digits: str) -> str:
        """One by one."""
        return in_order(*("".join(self.language.cardinals(int(digit))[:1]) for digit in digits))

    def decimals(self, digits: str) -> str:
        """Those after the decimal mark."""
        is_number = digits[0] != "0" and len(digits) <= _LONGEST_ORDINAL
        return either(self.digits(digits), self.cardinal(int(digits)) if is_number else "")

    def amount(self, number: str, symbol: str) -> str:
        """A number with a unit or a currency; no reading if `symbol` is neither."""
        whole, fraction = self.parts_of(number)
        count = float(f"{whole[-6:]}.{fraction[:3]}") or (5 if int(whole[:6]) else 0)
        way = self._filled(self.units(symbol, [count]), self.number(number, is_count=True))
        if symbol in CURRENCIES and len(fraction) == 2:
            return self.price(whole, int(fraction), symbol, way)
        return way

    def price(self, whole: str, cents: int, symbol: str, as_decimal: str) -> str:
        """As in "three euros fifty"."""
        small = self.cardinal(cents) if cents else " "
        return either(in_order(self.amount(whole, symbol), small), as_decimal)

    def units(self, symbol: str, counts: Iterable[float]) -> list[str]:
        """The names of a unit, with `{}` for the count."""
        return self.language.units(symbol, counts)

    def unit(self, symbol: str, counts: Iterable[float]) -> str:
        """A unit that stands apart from its number."""
        return either(*(name.replace("{}", "").strip() for name in self.units(symbol, counts)))

    def _inflected(self, digits: str, ending: str) -> str:
        """As in `1er`, `3º` and `5-й`."""
        forms = [*self.language.ordinals(int(digits)), *self.language.cardinals(int(digits))]
        inflected = any_phrase(form for form in forms if form.endswith(ending.lower()))
        return either(inflected, self.runs(f"{digits}-{ending}"))

    @staticmethod
    def _filled(templates: Iterable[str], number: str) -> str:
        """Those that end in a name share the number."""
        templates = [*templates] if number else []
        names = either(*(t.removeprefix("{}").strip() for t in templates if t.startswith("{}")))
        others = (t.replace("{}", number) for t in templates if not t.startswith("{}"))
        return either(in_order(number, names), *others)
