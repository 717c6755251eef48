"""Numbers and signs in words, by the spell-out rules of Unicode's CLDR.

Languages such as Finnish and Russian are left out: their numerals take case endings that the
digits do not show.
"""

import re
from collections.abc import Container, Iterator, Mapping
from functools import cache
from itertools import product
from typing import Any, NamedTuple

_YEARS = range(1100, 2100)
_CARDINALS = ("numbering", "cardinal-verbose", "cardinal-masculine", "cardinal-feminine")
# German and Turkish write the third as `3.`, whose point is lost with the punctuation.
_ORDINALS = {"de": ("ordinal", "ordinal-n", "ordinal-r", "ordinal-s"), "tr": ("ordinal",)}
_TELLING = (*range(10, 20), *range(20, 100, 10))
_NUMBER = (
    r"(?P<before>[$£€¥₹%]?)(?P<whole>[0-9]{{1,3}}(?:[{0}][0-9]{{3}}){{1,4}}|[0-9]{{1,15}})"
    r"(?:[{1}](?P<fraction>[0-9]{{1,15}}))?(?P<after>[$£€¥₹%°]?|°[cf])"
)
_SUFFIXED = re.compile(r"([0-9,]+)(?:(st|nd|rd|th)|'?s)")
_CLOCK = re.compile(r"([01]?[0-9]|2[0-4])(?::([0-5][0-9]))?(?:([ap])\.?m)?")
_RANGE = re.compile(r"([0-9]{1,4})-([0-9]{1,4})")
_INITIALS = re.compile(r"([a-z]{1,2})&([a-z]{1,2})")
_SIGNED = re.compile(r"([-–+])([$£€¥₹]?\.?[0-9].*)")
_MINUS = {"en": "minus|negative", "es": "menos", "pt": "menos", "fr": "moins", "it": "meno"}
_MINUS |= {"nl": "min", "tr": "eksi"}
MONEY = re.compile(r"([$£€¥₹])([0-9][0-9,.]*)")
SCALES = ("thousand", "million", "billion", "trillion")
_SHORT_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
_SCALED = re.compile(rf"{MONEY.pattern}(k|m|bn?)")
_EUROS = "euro|euros"
_CENTS = {"$": "cent|cents", "€": "cent|cents", "£": "penny|pence"}
_FRACTIONS = {
    ("½", "1/2"): "a half|one half|half|and a half",
    ("¼", "1/4"): "a quarter|one quarter|one fourth|and a quarter",
    ("¾", "3/4"): "three quarters|three fourths|and three quarters",
}


class Language(NamedTuple):
    """What CLDR does not tell. A bar parts the ways to say one thing."""

    code: str
    two_to_nine: str
    point: str
    """The word for the decimal mark, which is a comma except in English."""
    units: Mapping[str, str]
    """The signs that go with a number. They are said after it, unless `{}` marks its place."""
    signs: Mapping[str, str]
    """Those that stand alone."""

    @property
    def minus(self) -> str:
        """The word before a negative number."""
        return _MINUS.get(self.code, "minus")


def _other(code: str, digits: str, point: str, percent: str, euro: str, and_: str) -> Language:
    units = {"%": percent, "€": euro}
    return Language(code, digits, point, units, units | {"&": and_})


_ENGLISH_UNITS = {
    "%": "percent",
    "$": "dollar|dollars",
    "£": "pound|pounds",
    "€": _EUROS,
    "¥": "yen|yuan",
    "₹": "rupee|rupees",
    "°": "degree|degrees",
    "°c": "degree|degrees|degrees celsius|degrees centigrade",
    "°f": "degree|degrees|degrees fahrenheit",
}
ENGLISH = Language(
    "en",
    "two three four five six seven eight nine",
    "point",
    _ENGLISH_UNITS,
    _ENGLISH_UNITS
    | {"&": "and", "+": "plus", "=": "equals", "@": "at", "§": "section"}
    | {form: words for forms, words in _FRACTIONS.items() for form in forms},
)
LANGUAGES = (
    ENGLISH,
    _other("de", "zwei drei vier fünf sechs sieben acht neun", "komma", "prozent", "euro", "und"),
    _other("es", "dos tres cuatro cinco seis siete ocho nueve", "coma", "por ciento", _EUROS, "y"),
    _other("fr", "deux trois quatre cinq six sept huit neuf", "virgule", "pour cent", _EUROS, "et"),
    _other("it", "due tre quattro cinque sei sette otto nove", "virgola", "per cento", "euro", "e"),
    _other("nl", "twee drie vier vijf zes zeven acht negen", "komma", "procent", "euro", "en"),
    _other("pt", "dois três quatro cinco seis sete oito nove", "vírgula", "por cento", _EUROS, "e"),
    _other("sv", "två tre fyra fem sex sju åtta nio", "komma", "procent", "euro", "och"),
    _other("tr", "iki üç dört beş altı yedi sekiz dokuz", "virgül", "yüzde {}", "avro|euro", "ve"),
)


def language_of(words: Container[str]) -> Language | None:
    """The one whose names of the digits are among `words`; of several, that with most numerals."""
    fitting = [lang for lang in LANGUAGES if all(w in words for w in lang.two_to_nine.split())]
    if len(fitting) > 1:
        counts = [sum(_say(lang, n, "numbering") in words for n in _TELLING) for lang in fitting]
        fitting = [lang for lang, n in zip(fitting, counts, strict=True) if n == max(counts)]
    return fitting[0] if len(fitting) == 1 else None


def readings(token: str, language: Language) -> list[tuple[str, ...]]:
    """The ways to say a normalised token such as `63`, `£3.50` or `&`; none for others."""
    ways = [*language.signs.get(token, "").split("|"), *_amounts(token, language)]
    if signed := _SIGNED.fullmatch(token):
        signs = language.signs.get("+", "") if signed[1] == "+" else language.minus
        amounts = [" ".join(way) for way in readings(signed[2], language)] if signs else []
        ways += [f"{sign} {amount}" for sign in signs.split("|") for amount in amounts]
    if language is ENGLISH:
        ways += _english_forms(token)
    words = (tuple(re.findall(r"[\w']+", way)) for way in ways)
    return list(dict.fromkeys(filter(None, words)))


def _amounts(token: str, language: Language) -> list[str]:
    """A number, with its decimals and its unit."""
    match = re.fullmatch(_NUMBER.format(*",." if language is ENGLISH else ".,"), token)
    if not match:
        return []
    whole, fraction, sign = match["whole"], match["fraction"], match["before"] + match["after"]
    if sign and sign not in language.units:
        return []
    ways = _whole_numbers(whole, language, is_count=bool(sign or fraction))
    units = language.units.get(sign, "").split("|")
    if language is ENGLISH and sign in _CENTS and len(fraction or "") == 2:
        return [*_prices(ways, _agreeing(units, whole), int(fraction), _CENTS[sign].split("|"))]
    prices = []
    if sign == "€" and len(fraction or "") == 2:
        cents = _cardinals(int(fraction), language) if int(fraction) else [""]
        prices = [" ".join(price) for price in product(ways, _agreeing(units, whole), cents)]
    if fraction:
        decimals = _digit_by_digit(fraction, language)
        if language is not ENGLISH and fraction[0] != "0":
            decimals += _cardinals(int(fraction), language)
        ways = [f"{way} {language.point} {digits}" for way in ways for digits in decimals]
    units = _agreeing(units, "" if fraction else whole)
    pairs = product(ways, units)
    return prices + [unit.format(way) if "{}" in unit else f"{way} {unit}" for way, unit in pairs]


def _agreeing(units: list[str], number: str) -> list[str]:
    """Of a singular and its plural, the one that suits the number."""
    if number == "1":
        units = [unit.replace("degrees ", "degree ") for unit in units]
    return [units[number != "1"]] if units[1:] == [f"{units[0]}s"] else units


def _whole_numbers(digits: str, language: Language, *, is_count: bool = False) -> list[str]:
    """Bare digits may also be a year or an ordinal, or be read one by one."""
    bare = re.sub("[.,]", "", digits)
    if bare.startswith("0") and len(bare) > 1:
        return _digit_by_digit(bare, language)
    ways = _cardinals(int(bare), language)
    if digits == bare and int(bare) in _YEARS:
        if language is ENGLISH and 2000 < int(bare) < 2010:
            ways.append(f"twenty oh {_say(ENGLISH, int(bare) % 10, 'cardinal')}")
        return [_say(language, int(bare), "numbering-year"), *ways]
    if digits == bare and len(bare) > 2 and not is_count:
        return ways + _digit_by_digit(bare, language)
    ordinals = () if is_count else _ORDINALS.get(language.code, ())
    return ways + [_say(language, int(bare), style) for style in ordinals]


def _cardinals(value: int, language: Language) -> list[str]:
    """In each gender; in English, without and with `and`."""
    styles = (
        style for style in _CARDINALS if f"spellout-{style}" in _engine(language.code).rulesets
    )
    ways = [_say(language, value, style) for style in styles]
    short = (re.sub(r"^(?:ein|ett)\W?(?=hund|tausend|tusen)", "", way) for way in ways)
    return list(dict.fromkeys([*ways, *short]))


def _digit_by_digit(digits: str, language: Language) -> list[str]:
    names = " ".join(_say(language, int(digit), "numbering") for digit in digits)
    return [names, names.replace("zero", "oh")] if language is ENGLISH else [names]


def _prices(ways: list[str], units: list[str], cents: int, names: list[str]) -> Iterator[str]:
    small, name = _say(ENGLISH, cents, "cardinal"), names[cents != 1]
    for way in ways:
        if not cents:
            yield f"{way} {units[0]}"
        elif way == "zero":
            yield f"{small} {name}"
        else:
            yield f"{way} {'oh ' * (cents < 10)}{small}"
            yield f"{way} {units[0]} {small}"
            yield f"{way} {units[0]} and {small} {name}"


def _english_forms(token: str) -> list[str]:
    """Ordinals, decades, times of day, ranges, `.5`, `$5m`, `#1` and `R&D`."""
    if re.match(r"\.[0-9]", token):
        return [way.removeprefix("zero ") for way in _amounts(f"0{token}", ENGLISH)]
    if token[:-1] in SCALES and token[-1] in _ENGLISH_UNITS:
        return [f"{token[:-1]} {unit}" for unit in _ENGLISH_UNITS[token[-1]].split("|")]
    if match := _SCALED.fullmatch(token):
        units = _english_forms(_SHORT_SCALES[match[3]] + match[1])
        return [f"{way} {unit}" for way in _amounts(match[2], ENGLISH) for unit in units]
    if (match := _SUFFIXED.fullmatch(token)) and (ways := _amounts(match[1], ENGLISH)):
        if match[2]:
            value = int(match[1].replace(",", ""))
            return [_say(ENGLISH, value, "ordinal"), _say(ENGLISH, value, "ordinal-verbose")]
        ways = [re.sub(r"^one (?=\w+\s*$)", "", way) for way in ways]  # as in `100s`
        return [re.sub("y$", "ie", re.sub("x$", "xe", way.strip())) + "s" for way in ways]
    if (match := _CLOCK.fullmatch(token)) and (match[2] or match[3]):
        ending = f"{match[3]} m" if match[3] else ""
        return [f"{way} {ending}" for way in _times_of_day(int(match[1]), int(match[2] or 0))]
    if match := _RANGE.fullmatch(token):
        firsts, lasts = (dict.fromkeys(_whole_numbers(n, ENGLISH)) for n in match.groups())
        return [f"{a} {link} {b}" for a in firsts for b in lasts for link in ("to", "")]
    if match := _INITIALS.fullmatch(token):
        return [f"{' '.join(match[1])} and {' '.join(match[2])}"]
    is_rank = token.startswith("#") and token != "#0"  # which is Kaldi's symbol for backing off
    return [f"number {way}" for way in _amounts(token[1:], ENGLISH)] if is_rank else []


def _times_of_day(hour: int, minute: int) -> Iterator[str]:
    def name(number: int) -> str:
        return _say(ENGLISH, number, "cardinal")

    current, following = name((hour - 1) % 12 + 1), name(hour % 12 + 1)
    if minute:
        yield from (f"{h} {'oh ' * (minute < 10)}{name(minute)}" for h in (name(hour), current))
    else:
        yield from (current, f"{current} o'clock")
        if hour > 12:
            yield f"{name(hour)} hundred"
    spoken = {
        15: f"quarter past {current}",
        30: f"half past {current}",
        45: f"quarter to {following}",
    }
    if minute in spoken:
        yield spoken[minute]


def _say(language: Language, value: int, style: str) -> str:
    rules = [f"spellout-{style}"]
    return str(_engine(language.code).format_number(value, ruleset_names=rules).text)


@cache
def _engine(code: str) -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(code)
