"""English numbers in words, by the spell-out rules of Unicode's CLDR."""

import re
from functools import cache
from typing import Any

DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")

_NUMBER = re.compile(
    r"(?P<dollars>\$)?(?P<whole>[0-9]{1,3}(?:,[0-9]{3}){1,4}|[0-9]{1,15})"
    r"(?:(?P<ordinal>st|nd|rd|th)|(?P<plural>'?s)|(?:\.(?P<fraction>[0-9]{1,15}))?(?P<percent>%)?)"
)
_YEARS = range(1100, 2100)


def readings(token: str) -> list[tuple[str, ...]]:
    """The ways to say a normalised token such as `63`, `1984`, `3rd` or `3.5`; none for others."""
    found = _NUMBER.fullmatch(token)
    if not found:
        return []
    whole, fraction = found["whole"], found["fraction"]
    value = int(whole.replace(",", ""))
    if found["ordinal"]:
        ways = [_say(value, "ordinal"), _say(value, "ordinal-verbose")]
    elif whole.startswith("0") and len(whole) > 1:
        ways = _digit_by_digit(whole.replace(",", ""))
    else:
        ways = [_say(value, "cardinal"), _say(value, "cardinal-verbose")]
        if whole.isdigit() and not fraction and value in _YEARS:
            ways.insert(0, _say(value, "numbering-year"))
        elif whole.isdigit() and not fraction and len(whole) > 2:
            ways += _digit_by_digit(whole)
    if found["dollars"]:
        unit = "dollar" if value == 1 and not fraction else "dollars"
        if fraction and len(fraction) == 2:
            cents = _say(int(fraction), "cardinal")
            ways = [f"{way} {end}" for way in ways for end in (cents, f"{unit} and {cents} cents")]
            return _words(ways)
    if fraction:
        ways = [f"{way} point {digits}" for way in ways for digits in _digit_by_digit(fraction)]
    if found["plural"]:
        ways = [re.sub("y$", "ie", re.sub("x$", "xe", way)) + "s" for way in ways]
    suffix = unit if found["dollars"] else "percent" if found["percent"] else ""
    return _words([f"{way} {suffix}" for way in ways])


def _words(ways: list[str]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(tuple(re.findall("[a-z]+", way)) for way in ways))


def _digit_by_digit(digits: str) -> list[str]:
    names = " ".join(DIGIT_NAMES[int(digit)] for digit in digits)
    return [names, names.replace("zero", "oh")]


def _say(value: int, style: str) -> str:
    return str(_engine().format_number(value, ruleset_names=[f"spellout-{style}"]).text)


@cache
def _engine() -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("en")
