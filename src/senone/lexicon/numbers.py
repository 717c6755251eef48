"""Numbers, units and currencies in words, in every language that Unicode's CLDR spells out."""

import re
import unicodedata
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, Self

SOFT_HYPHEN = "\u00ad"
"""It stands between the parts of a numeral that is written as one word."""
CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY CNY", "₹": "INR", "₽": "RUB"}
CURRENCIES |= {"₩": "KRW", "₺": "TRY", "₴": "UAH", "₪": "ILS", "฿": "THB", "₫": "VND", "₦": "NGN"}
_UNITS = """percent permille celsius fahrenheit angle-degree kilometer length-meter centimeter
    length-millimeter micrometer nanometer length-mile yard length-foot length-inch hectare
    square-meter square-kilometer square-foot cubic-meter cubic-centimeter liter milliliter gallon
    teaspoon tablespoon tonne kilogram mass-gram milligram microgram mass-pound mass-ounce
    duration-year duration-week duration-hour duration-minute duration-second millisecond nanosecond
    kilometer-per-hour meter-per-second mile-per-hour mile-per-gallon hertz kilohertz megahertz
    gigahertz watt kilowatt megawatt gigawatt kilowatt-hour horsepower volt ampere milliampere ohm
    joule kilojoule kilocalorie kelvin newton hectopascal kilopascal kilobyte megabyte gigabyte
    terabyte kilobit megabit gigabit graphics-pixel megapixel"""
_ENGLISH_NUMERALS = """two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty""".split()  # noqa: SIM905
# Where CLDR has only the sign.
_PERCENT = {"zh": "百分之 {}", "yue": "百分之 {}", "ko": "{} 퍼센트", "ar": "{} بالمئة"}
_PERCENT |= {"vi": "{} phần trăm"}
_TELLING = (*range(10, 20), *range(20, 100, 10))
_OTHER_CODES = {"tl": "fil", "nb": "no", "cmn": "zh"}  # of the identifier, and of eSpeak
_LEAST_PROBABILITY = 0.2  # of a language; close kin share theirs


@dataclass(frozen=True)
class Language:
    """The language in which numbers are read."""

    code: str
    """CLDR's."""
    is_guess: bool = False
    """Whether only the look of the text tells it. It may then be that of a neighbour."""

    @classmethod
    def checked(cls, code: object, is_guess: object) -> Self:
        """From a file. Raises `ValueError` for a code that is none of CLDR's."""
        if code not in _languages():
            raise ValueError(f"no numbers are known for the language {code}")
        return cls(str(code), bool(is_guess))

    def cardinals(self, value: int) -> list[str]:
        """In every gender, case and region; the form used in counting first."""
        return _spelled(self.code, value, r"numbering$|cardinal(?!-financial)")

    def ordinals(self, value: int) -> list[str]:
        """In every gender, case and region."""
        return _spelled(self.code, value, "ordinal")

    def years(self, value: int) -> list[str]:
        """As a year is read."""
        return _spelled(self.code, value, "numbering-year$")

    def minus(self) -> list[str]:
        """The words of a negative number, with `{}` for its size."""
        five = _spelled(self.code, 5, "numbering$|cardinal")
        pairs = ((way, size) for way in self.cardinals(-5) for size in five if size in way)
        return [way.replace(size, " {} ") for way, size in pairs][:1]

    def points(self) -> list[str]:
        """The words for the decimal mark."""
        fives = self.cardinals(5)
        ways = _spelled(self.code, "5.5", "numbering$|cardinal")
        matches = (re.fullmatch(f"{five}(.+){five}", way) for way in ways for five in fives)
        return [*{match[1].strip(): None for match in matches if match and match[1] != "・"}]

    def conjunction(self) -> str:
        """The word for `&`."""
        from babel.lists import format_list

        return _plain(format_list(["", ""], locale=_locale(self.code)))

    def symbols(self) -> list[str]:
        """Those of the units and currencies that have names."""
        return [*_units_by_symbol(self.code)]

    def units(self, symbol: str, counts: Iterable[float]) -> list[str]:
        """What a unit's or currency's symbol is called with each count, with `{}` for the count."""
        units = _units_by_symbol(self.code).get(symbol.casefold(), ())
        names = (name for unit in units for n in counts for name in _names(self.code, unit, n))
        return [*dict.fromkeys(names)]

    @property
    def name(self) -> str:
        """In English."""
        return str(_locale(self.code).english_name)

    @property
    def has_decimal_comma(self) -> bool:
        """Whether 3,5 is three and a half."""
        from babel.numbers import get_decimal_symbol

        return self.code != "en" and get_decimal_symbol(_locale(self.code)) == ","


ENGLISH = Language("en")


def language_named(name: str, text: str = "") -> Language | None:
    """For a code such as `pt-br`. Of a language's scripts, the one with the letters of `text`."""
    base = re.split("[-_]", name.lower())[0]
    codes = [code for code in _languages() if code.split("_")[0] == _OTHER_CODES.get(base, base)]
    letters = set(text.lower())

    def shared_letters(code: str) -> int:
        return len(letters & {*"".join(Language(code).cardinals(123_456_789))})

    return Language(max(codes, key=shared_letters)) if codes else None


def language_of(words: Container[str], text: str) -> Language | None:
    """That whose numerals a dictionary lists among its `words`; or else that of `text`."""
    if all(numeral in words for numeral in _ENGLISH_NUMERALS):
        return ENGLISH

    def listed(code: str, values: Iterable[int]) -> int:
        numerals = (Language(code).cardinals(value) for value in values)
        return sum(any(way.strip() in words for way in ways) for ways in numerals)

    codes = [code for code in _languages() if words and listed(code, [7])]
    counts = {code: listed(code, _TELLING) for code in codes if listed(code, range(2, 10)) == 8}
    best = [Language(code) for code, count in counts.items() if count == max(counts.values())]
    if len(best) == 1:
        return best[0]
    # Chinese and Japanese have the same numerals, and so have some close kin.
    for name, probability in _identifier().rank(text) if text else ():
        if not best and probability < _LEAST_PROBABILITY:
            break
        if (language := language_named(name, text)) and (language in best or not best):
            return Language(language.code, is_guess=not best)
    return None


@lru_cache(maxsize=1 << 14)
def _spelled(code: str, value: int | str, styles: str) -> list[str]:
    """By each rule set whose name matches `styles`."""
    from unicode_rbnf import FormatOptions
    from unicode_rbnf.engine import RbnfError

    ways = []
    for engine in _engines(code):
        names = [name for name, rules in engine.rulesets.items() if not rules.is_private]
        for name in filter(re.compile(f"spellout-(?:{styles})").match, names):
            with suppress(RbnfError):  # Many rule sets stop at some size, or have no fractions.
                options = FormatOptions.PRESERVE_SOFT_HYPENS
                ways.append(engine.format_number(value, None, [name], options=options).text)
    return [*dict.fromkeys(_plain(way) for way in ways if way and not re.search(r"\d", way))]


def _plain(phrase: str) -> str:
    """Words in lower case, with spaces for the marks between them."""
    phrase = phrase.replace("\u200b", SOFT_HYPHEN).replace("İ", "i").lower()
    return " ".join(re.sub(r"[-,.()/\[\]、]", " ", phrase).split())


@cache
def _languages() -> list[str]:
    from unicode_rbnf import RbnfEngine

    return [code for code in RbnfEngine.get_supported_languages() if not code[-1].isupper()]


@cache
def _engines(code: str) -> list[Any]:
    """That of the language, and those of its regions."""
    from unicode_rbnf import RbnfEngine

    codes = filter(re.compile(f"{code}(_[A-Z]+)?").fullmatch, RbnfEngine.get_supported_languages())
    return [*map(RbnfEngine.for_language, codes)]


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


@cache
def _locale(code: str) -> Any:
    from babel import Locale

    return Locale.parse(code)


@cache
def _units_by_symbol(code: str) -> dict[str, list[str]]:
    """By the language's own symbols and the international ones, in NFKC and lower case."""
    from babel.units import format_unit

    units = {sign: codes.split() for sign, codes in CURRENCIES.items()}
    units |= {currency.lower(): [currency] for codes in units.values() for currency in codes}
    for unit in _UNITS.split():
        short = (format_unit(1, unit, "short", locale=_locale(name)) for name in (code, "en"))
        symbols = {re.sub(r"[1\s.]", "", unicodedata.normalize("NFKC", s)) for s in short}
        for symbol in symbols | ({"°"} if unit == "angle-degree" else set()):
            units.setdefault(symbol.casefold(), []).append(unit)
    return units


def _names(code: str, unit: str, count: float) -> list[str]:
    """A currency is also called by one word of its name: dollars, for US dollars."""
    from babel.numbers import get_currency_name
    from babel.units import format_unit

    if unit == "percent" and (name := _PERCENT.get(code.split("_")[0])):
        return [name]
    if not unit.isupper():
        name = format_unit(count, unit, "long", "0", _locale(code))
        return [re.sub(r"\d+", " {} ", _plain(name)).strip()]
    from anyascii import anyascii
    from rapidfuzz.fuzz import ratio

    name, english = (_plain(get_currency_name(unit, count, _locale(c))) for c in (code, "en"))
    word = max(name.split(), key=lambda word: ratio(anyascii(word), english.split()[-1]))
    return [f"{{}} {word}", f"{{}} {name}"]
