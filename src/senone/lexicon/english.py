"""How English is read aloud: acronyms, Roman numerals, dates, times, money, signs and addresses."""

import re
import unicodedata
from collections.abc import Container, Iterable
from functools import cache, cached_property

from senone.corpus.text import ADDRESS
from senone.lexicon.networks import AS_WRITTEN, any_phrase, either, in_order, words_in
from senone.lexicon.numbers import CURRENCIES, ENGLISH, Language
from senone.lexicon.readings import MONEY, YEARS, Form, Reader


def _table(text: str) -> dict[str, str]:
    """Entries are `KEY PATTERN`, with semicolons between them."""
    entries = (entry.split(maxsplit=1) for entry in text.split(";"))
    return {key: f"({' '.join(pattern.split())})" for key, pattern in entries}


LETTER_NAMES = dict(
    zip(
        "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
        """ay bee see dee ee ef gee aitch eye jay kay el em en oh pee cue are ess tee you vee
        doubleyou ex why zee""".split(),  # noqa: SIM905
        strict=True,
    )
)
"""Respelled, for a lexicon that does not list the letters."""
_SIGNS = _table("""& and; + plus; = equals|equal to|is; @ at; § section; × times|by;
    ÷ divided by; ± plus or minus; < less than; > (greater|more) than; ≤ less than or equal to;
    ≥ greater than or equal to; # pound (|sign|key)|hash (|tag)|number (|sign)|sharp;
    * star|asterisk|times; ¢ cents|cent; ^ to the (|power of)""")
# Inside a token, or between two with no space.
_LINKS = _table(r""". |dot|point; / |slash|per|or|over|forward slash; \ |backslash; _ |underscore;
    - |dash|hyphen; : |colon; ~ |tilde; ? |question mark""")
_ADDRESS_LINKS = _LINKS | _table(". dot|; / slash|forward slash|; : colon|; _ underscore|")
_BETWEEN_NUMBERS = _table("- to||through|minus|dash; : |to; / |over|out of|slash|divided by")
_ABBREVIATIONS = _table("""mr mister; mrs missus; ms miz|miss; messrs messers; dr doctor|drive;
    st saint|street; prof professor; jr junior; sr senior; mt mount; ft fort|feet|featuring;
    rev reverend; hon honorable; gen general; col colonel; capt captain; lt lieutenant;
    sgt sergeant; maj major; adm admiral; gov governor; sen senator; rep representative;
    pres president; esq esquire; mme madame; mlle mademoiselle; ave avenue; blvd boulevard; rd road;
    ln lane; hwy highway; apt apartment; sq square; inc incorporated; ltd limited;
    co company|county; corp corporation; bros brothers; dept department; govt government;
    univ university; assn association; vs versus; etc et cetera; approx approximately;
    misc miscellaneous;
    e.g for example; i.e that is; cf compare; viz namely; mon monday; tue tuesday; tues tuesday;
    wed wednesday; thu thursday; thur thursday; thurs thursday; fri friday; sat saturday;
    sun sunday; n north; s south; e east; w west|with; v versus""")
_BEFORE_NUMBERS = _table("""no number; nos numbers; p page; pp pages; ch chapter; chap chapter;
    vol volume; fig figure; art article; sec section; para paragraph; eq equation; op opus;
    ext extension; rs rupees;
    tel telephone; c circa; ca circa; v version|verse; est established""")
_UNDOTTED = frozenset({"vs", "etc", "approx", "e.g", "i.e"})
# Those that CLDR lacks or calls otherwise. A final `s` goes for one.
_UNITS = _table("""kg kilos; lbs pounds; hrs hours; h hours; mins minutes; secs seconds; s seconds;
    yrs years; m minutes|miles; kph kilometers per hour; cc C C|cubic centimeters; db decibels;
    rpm revolutions per minute; bpm beats per minute; fps frames per second; gb gigs; mb megs;
    kbps kilobits per second; mbps megabits per second; gbps gigabits per second; t tons; a amps;
    mah milliamp hours; °c degrees (|centigrade|C); °f degrees (|F); c degrees|celsius|cents;
    f degrees|fahrenheit; p pence; x times""")
_SCALES = {"k": "thousand", "m": "million", "mn": "million", "b": "billion", "bn": "billion"}
_SCALES |= {"tn": "trillion"} | {s: s for s in ("thousand", "million", "billion", "trillion")}
_SCALE = "|".join(sorted(_SCALES, key=len, reverse=True))
_CENTS = {"£": ("penny", "pence")}
_MONTHS = """january february march april may june july august september october november
    december""".split()  # noqa: SIM905
_MONTH_NAMES = {name[:size]: name for name in _MONTHS for size in (3, 9)} | {"sept": "september"}
_MONTH = rf"(?:{'|'.join(_MONTH_NAMES)})\b"
_DENOMINATORS = {2: ("half", "halves"), 4: ("(quarter|fourth)", "(quarters|fourths)")}
_ROMAN = re.compile("(?=.)M{0,3}(?:CM|CD|D?C{0,3})(?:XC|XL|L?X{0,3})(?:IX|IV|V?I{0,3})")
_ROMAN_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_LONGEST_ACRONYM = 6
_GREEK = "[Α-ΡΣ-Ωα-ω]"
_VOWELLESS = re.compile("[b-df-hj-np-tv-xz]{2,}", re.IGNORECASE)
_CASED_PART = re.compile("[A-Z]{2,}(?:'?s(?![a-z]))|[A-Z]+(?![a-z'])|[A-Z]?[a-z']+")

UNUSUAL_WORD = re.compile(
    rf"(?i:{_VOWELLESS.pattern})(?:'?s)?|[IVXLCDM]{{2,}}|[ivx]{{2,}}|[A-Za-z]+[a-z][A-Z][A-Za-z]*"
    r"|[a-z]?[A-Z]+[A-Z][a-z][A-Za-z]*|[a-z][A-Z][A-Za-z]*|\S*[A-Za-z](?:[._@]|://)[A-Za-z]\S*"
    rf"|\S*[A-Z]{{2}}-\S+|\S+-[A-Z]{{2}}\S*|{_GREEK}(?:-[A-Za-z]+)?"
)
"""Tokens of letters that, if a lexicon lacks them, are not just read as a word."""


def may_depend_on_context(token: str, is_cased: bool) -> bool:
    """A quick first look at a token with no number or sign beside it."""
    key = token.lower().rstrip(".")
    if key in _ABBREVIATIONS or (key in _MONTH_NAMES and _MONTH_NAMES[key] != key) or "." in key:
        return True
    if is_cased:
        return token[:2].isupper() or bool(re.fullmatch("[ivx]{2,}", token))
    return bool(re.fullmatch("[IVXL]{2,}", token))


def unlisted_acronym(token: str, listed: Container[str]) -> str:
    """Where all is in capitals, only a short word that is not listed may be spelled out."""
    is_short = len(token) < _LONGEST_ACRONYM and token.isupper() and token not in listed
    return either(AS_WRITTEN, letters(token)) if is_short and letters(token) else ""


def letters(word: str) -> str:
    """Their names, one by one. A final `s` after capitals makes a plural."""
    if plural := re.fullmatch("(.*[A-Z])'?s", word):
        return in_order(letters(plural[1][:-1]) or " ", f"{plural[1][-1].lower()}'s")
    if not (word.isascii() and word.isalpha()):
        return ""
    return " ".join(word.upper()).replace("Z", "(Z|zed)")


def roman(numeral: str) -> str:
    """As in Chapter XIV and in Louis XIV; no reading if it is none."""
    if not ((numeral.isupper() or numeral.islower()) and _ROMAN.fullmatch(numeral.upper())):
        return ""
    values = [_ROMAN_VALUES[letter] for letter in numeral.upper()]
    value = sum(-v if v < w else v for v, w in zip(values, [*values[1:], 0], strict=True))
    years = ENGLISH.years(value) if value in YEARS else []
    return either(any_phrase([*years, *ENGLISH.cardinals(value)]), f"(the|) {_ordinal(value)}")


def _ordinal(value: int) -> str:
    return any_phrase(ENGLISH.ordinals(value))


def _plural(phrase: str) -> str:
    return re.sub("y$", "ie", re.sub("x$", "xe", phrase)) + "s"


class EnglishReader(Reader):
    """English has no cases or genders to try, and many more forms."""

    @cached_property
    def forms(self) -> list[Form]:
        number, token = self._number, self.token
        clock = r"([01]?[0-9]|2[0-4])(?:[:.]([0-5][0-9]))?"
        return [
            (r"([1-9][0-9]{0,3})'?s", self._decade),
            *super().forms[:3],
            (rf"-({MONEY}?\.?[0-9].*)", lambda size: in_order("(minus|negative)", token(size))),
            (r"\.([0-9]+)(\D*)", self._point),
            (rf"({MONEY})(\.[0-9]+)", lambda sign, cents: token(f"{sign}0{cents}")),
            (rf"({MONEY}?) ?({number})({_SCALE})", self._scaled),
            (r"([0-9][0-9,]{0,14})(?:st|nd|rd|th)", lambda n: _ordinal(int(n.replace(",", "")))),
            (r"([0-9]{3,4}[a-rt-z])", self.runs),
            (rf"([a-z]{{1,2}})({MONEY})([0-9].*)", self._foreign_money),
            (r"([0-9:]{1,5}[apm]{0,2})-([0-9]+[:apm].*)", self._period),
            (rf"{clock}([ap])\.?m\.?", self._time),
            (r"([01]?[0-9]|2[0-4]):([0-5][0-9])", self._time),
            (r"(?:([0-9]{1,2}):)?([0-9]{1,2}):([0-5][0-9])", self._duration),
            (r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})", self._date),
            (r"([0-9]{4})([-/.])([01][0-9])\2([0-3][0-9])", self._iso_date),
            (r"(?:([0-9]+) )?([0-9]{1,3})/([0-9]{1,4})", self._fraction),
            (rf"({MONEY}?)({number})-{MONEY}?({number}\D*)", self._range),
            (
                rf"({number})[x×]([0-9].*)",
                lambda a, b: in_order(token(a), "(by|times|X)", token(b)),
            ),
            (r"([0-9])'([0-9]{1,2})", self._height),
            (rf"({number})\^([0-9]{{1,3}})", self._power),
            (r"#([1-9][0-9]*)", lambda n: in_order("(number|pound|hash)", self.bare(n))),
            (r"([0-9]+(?:\.[0-9]+){2,})", self._version),
            (f"({ADDRESS.pattern})", self._address),
            (
                r"([a-z](?:\.[a-z])+)\.?",
                lambda initials: letters(initials.replace(".", "").upper()),
            ),
        ]

    def in_context(self, token: str, before: str, after: str) -> str:
        key, ways = token.lower().removesuffix("."), []
        after = "." * token.endswith(".") + after
        amount = re.search(rf"({MONEY}?) ?([0-9][0-9.,]*)(?:st|nd|rd|th)?[ -]$", before)
        if token[0].isdecimal() or token[0] in CURRENCIES:
            ways.append(self._number_in_context(token, before, after))
        elif amount and amount[1] and key in _SCALES:
            currency = self.unit(amount[1], [5, 1])
            return in_order(_SCALES[key], f"({currency}|)")
        elif amount and key in ("bn", "mn", "tn"):
            ways.append(_SCALES[key])
        elif amount and key in ("am", "pm", "a.m", "p.m"):
            return letters(key.replace(".", ""))
        elif amount or re.search(r"[0-9][^/]{0,6}/$", before):
            count = 1 if not amount or amount[2] == "1" else 5
            unit = "(by|times)" if key == "x" else self.unit(key, [count, 1])
            ways.append(unit and (either(AS_WRITTEN, unit) if key in ("a", "in") else unit))
        if token[0].isalpha():
            ways += self._words_in_context(token, before, after)
        is_complete = not token[0].isalpha()
        way = either(*ways, AS_WRITTEN * (not is_complete)) if any(ways) else ""
        link = self._link(token, before)
        return in_order(link, way or AS_WRITTEN) if link else way

    def _words_in_context(self, token: str, before: str, after: str) -> list[str]:
        key, is_dotted = token.lower().removesuffix("."), after.startswith(".")
        ways = [_BEFORE_NUMBERS.get(key, "")] if re.match(r"\.? ?[0-9]", after) else []
        is_title = token.istitle() and len(key) > 1
        if is_title or key in _UNDOTTED or (is_dotted and re.match(r"\.,? [a-z0-9]", after)):
            if (name := _MONTH_NAMES.get(key, key)) != key:
                ways.append(name)
            # An initial is seldom a point of the compass.
            ways += [AS_WRITTEN] * (len(key) == 1) + [_ABBREVIATIONS.get(key, "")]
        if "." in key and re.fullmatch(r"[a-z](?:\.[a-z])+", key):
            ways.append(letters(key.replace(".", "")))
        follows_name = re.search(r"(?:\b[A-Z][A-Za-z]{3,}|Act|War|ACT|WAR|[Vv]ol\.) $", before)
        if len(token) > 1 and (token.isupper() or re.fullmatch("[ivx]+", token)):
            ways += [roman(token) if set(token.upper()) <= {*"IVXL"} else ""]
        elif token in ("I", "V", "X", "L") and (follows_name or (is_dotted and token != "I")):
            ways += [AS_WRITTEN, roman(token)]
        elif (owner := token.removesuffix("'s")) != token and owner.isupper() and len(owner) > 1:
            ways.append(re.sub(r"(st|nd|rd|th)\b", r"\1's", roman(owner)))
        has_small_letters = not (before + after).isupper()
        if has_small_letters and re.fullmatch(rf"[A-Z]{{2,{_LONGEST_ACRONYM}}}(?:'?s)?", token):
            ways += [AS_WRITTEN, letters(token), roman(token)]
        return ways if set(ways) - {"", AS_WRITTEN} else []

    def _number_in_context(self, token: str, before: str, after: str) -> str:
        if re.match(rf" (?:{_SCALE})\b", after, re.IGNORECASE) and token[0] in CURRENCIES:
            return self.token(token[1:].strip())
        if day := re.fullmatch("(?i)(0?[1-9]|[12][0-9]|3[01])(?:st|nd|rd|th)?", token):
            ordinal = _ordinal(int(day[1]))
            if re.match(rf"(?i) (?:of )?{_MONTH}", after):
                return either(f"(|the) {ordinal} (|of)", AS_WRITTEN)
            if re.search(rf"(?i)\b{_MONTH}\.? (?:[0-9]+[-–])?$", before):
                return either(f"(|the) {ordinal}", AS_WRITTEN)
        if re.match(r"(?i) [ap]\.?m\b", after) and (
            time := re.fullmatch("([01]?[0-9])(?:[:.]([0-5][0-9]))?", token)
        ):
            return self._time(*time.groups())
        if after[:1] in ('"', "″", "′") and '"' not in before:
            return in_order(AS_WRITTEN, "(|feet|foot)" if after[0] == "′" else "(|inch|inches)")
        return ""

    def _link(self, token: str, before: str) -> str:
        """What may be said for the marks between a token and the one before it."""
        is_number = token[0].isdecimal() or token[0] in CURRENCIES
        if is_number and (mark := re.search(r"[0-9%]\w{0,2} ?([-–—/]) ?$", before)):
            return _BETWEEN_NUMBERS[mark[1] if mark[1] == "/" else "-"]
        if is_number and before.endswith(("~", "≈", "*")):
            return "(|star)" if before[-1] == "*" else "(|about|approximately)"
        if mark := re.search(r"\w([./_]| / )$", before):
            return "(per|a|)" if re.search(r"[0-9]\w* ?/ ?$", before) else _LINKS[mark[1].strip()]
        return ""

    def word(self, run: str) -> str:
        if re.fullmatch(_GREEK, run):
            return unicodedata.name(run).split()[-1].lower().replace("lamda", "lambda")
        if not run.isascii():
            return super().word(run)
        return " ".join(map(self._part, _CASED_PART.findall(run))) or " "

    def _part(self, word: str) -> str:
        """Of one case: a word, an acronym or a Roman numeral."""
        as_word = word.strip("'").lower()
        if len(as_word) < 2:
            return letters(as_word) or " "
        if _VOWELLESS.fullmatch(re.sub("'s$", "", as_word)):
            triple = "triple W|dub dub dub" * (as_word == "www")
            return either(roman(word), letters(word), triple, as_word)
        is_short = len(as_word) <= (_LONGEST_ACRONYM if word[:2].isupper() else 3)
        return either(roman(word), as_word, letters(word) if is_short else "")

    def sign(self, sign: str) -> str:
        return _SIGNS.get(sign) or _LINKS.get(sign) or super().sign(sign)

    def bare(self, digits: str) -> str:
        value = int(digits)
        years = ENGLISH.years(value) if value in YEARS else []
        is_code = 2 < len(digits) < 9 and (len(digits) == 3 or len(digits) % 2 == 0)
        is_round = digits.endswith("000")
        return either(
            any_phrase([*years, *self.cardinals(value)]),
            self.digits(digits) if len(digits) > 2 else "",
            self._in_pairs(digits) if is_code and not is_round else "",
        )

    def _in_pairs(self, digits: str) -> str:
        """As in room 323, or the year 2005."""
        first = 2 - len(digits) % 2
        ways = [self.cardinal(int(digits[:first]))]
        for pair in re.findall("..", digits[first:]):
            is_small = pair[0] == "0"
            ways.append(f"oh {self.digits(pair[1])}" if is_small else self.cardinal(int(pair)))
            ways[-1] = "hundred" if pair == "00" else ways[-1]
        return in_order(*ways)

    def cardinals(self, value: int) -> list[str]:
        ways = ENGLISH.cardinals(value)
        ways = ways + [f"a {way[4:]}" for way in ways if way.startswith("one ")]
        if 1100 <= value < 10_000 and value % 100 == 0 and value % 1000:
            ways.append(f"{ENGLISH.cardinals(value // 100)[0]} hundred")
        return ways

    def digits(self, digits: str) -> str:
        ways = []
        for run, digit in re.findall(r"((.)\2{0,2})", digits):
            names = ["zero", "oh"] if digit == "0" else ENGLISH.cardinals(int(digit))[:1]
            times = in_order(("", "double", "triple")[len(run) - 1], either(*names))
            ways.append(either(*(" ".join([name] * len(run)) for name in names), times))
        return in_order(*ways)

    def number(self, number: str, *, is_count: bool = False) -> str:
        if number == "0":
            return "(zero|oh|nought|nil)"
        way = super().number(number, is_count=is_count)
        return either(way, self._point(number[2:], "")) if number.startswith("0.") else way

    def units(self, symbol: str, counts: Iterable[float]) -> list[str]:
        counts, others = [*counts], _UNITS.get(symbol.lower(), "")
        if symbol.isalpha():  # As in a five kilometer walk.
            counts.append(1)
        names = super().units(symbol, counts)
        if symbol in CURRENCIES:
            return [name for name in names if name.count(" ") == 1]
        singular = re.sub(r"(?<=[a-z])s\b", "", others) * (1 in counts)
        spelled = letters(symbol.upper()) if names or others else ""
        ways = others * (counts != [1]), singular, spelled * (len(symbol) < 5)
        return names + [f"{{}} {way}" for way in ways if way]

    def price(self, whole: str, cents: int, symbol: str, as_decimal: str) -> str:
        if symbol not in "$€£":
            return super().price(whole, cents, symbol, as_decimal)
        large, small = self.amount(whole, symbol), self.cardinal(cents)
        name = _CENTS.get(symbol, ("cent", "cents"))[cents != 1]
        if not cents or not int(whole):
            return f"{small} {name}" if cents else large
        short = in_order(self.number(whole, is_count=True), "oh " * (cents < 10) + small)
        return either(short, in_order(large, f"({small}|(and|) {small} {name})"))

    def _point(self, digits: str, unit: str) -> str:
        return in_order("point", self.decimals(digits), self.unit(unit, [5]) if unit else " ")

    def _scaled(self, sign: str, number: str, scale: str) -> str:
        name = either(_SCALES[scale.lower()], letters(scale.upper()) * (len(scale) == 1))
        currency = self.unit(sign, [5, 1]) if sign else " "
        return in_order(self.number(number, is_count=True), name, currency)

    def _decade(self, digits: str) -> str:
        value = int(digits)
        ways = ENGLISH.years(value) if value in YEARS else ENGLISH.cardinals(value)
        return any_phrase(_plural(re.sub(r"^one (?=\w+$)", "", way)) for way in ways)

    def _time(self, hours: str, minutes: str | None, half: str = "") -> str:
        hour, minute = int(hours), int(minutes or 0)
        current, following = self.cardinal((hour - 1) % 12 + 1), self.cardinal(hour % 12 + 1)
        if minute:
            ways = [f"{either(self.bare(str(hour)), current)} {self._in_minutes(minute)}"]
        else:
            name = {0: "midnight", 12: "noon", 24: "midnight"}.get(hour, "")
            ways = [f"{current} (|o'clock)", f"{self.number(hours)} hundred" * (not half), name]
        if minute and minute % 5 == 0:
            span = {15: "(|a) quarter", 30: "half"}.get(near := min(minute, 60 - minute))
            link = f"(past|after) {current}" if minute <= 30 else f"to {following}"
            ways.append(f"{span or self.cardinal(near)} {link}")
        return in_order(either(*ways), letters(f"{half.upper()}M") if half else " ")

    def _in_minutes(self, minute: int) -> str:
        return "oh " * (minute < 10) + self.cardinal(minute)

    def _duration(self, hours: str | None, minutes: str, seconds: str) -> str:
        counts = zip((hours, minutes, seconds), ("hour", "minute", "second"), strict=True)
        parts = [f"{self.cardinal(int(n))} {name}{'s' * (int(n) != 1)}" for n, name in counts if n]
        plain = self.runs(f"{hours}:{minutes}:{seconds}") if hours else ""
        return either(plain, in_order(*parts[:-1], "(and|)", parts[-1]))

    def _date(self, first: str, mark: str, second: str, year: str) -> str:
        """With the month first, or the day."""
        ways = self._day(int(first), int(second)), self._day(int(second), int(first))
        years = either(self.number(year), self.number(f"20{year}") * (len(year) == 2))
        numbers = f" {_LINKS[mark]} ".join(map(self.number, (first, second, year)))
        return either(in_order(either(*ways), years), numbers)

    def _iso_date(self, year: str, mark: str, month: str, day: str) -> str:
        date = in_order(self._day(int(month), int(day)), self.number(year))
        return either(date, f" {_LINKS[mark]} ".join(map(self.number, (year, month, day))))

    def _day(self, month: int, day: int) -> str:
        if not (1 <= month <= 12 and 1 <= day <= 31):
            return ""
        name, ordinal = _MONTHS[month - 1], _ordinal(day)
        return f"({name} ((|the) {ordinal}|{self.cardinal(day)})|(the|) {ordinal} (of|) {name})"

    def _fraction(self, whole: str | None, above: str, below: str) -> str:
        """Or else a date, or two numbers as in 24/7."""
        count, parts = int(above), int(below)
        ordinal = ENGLISH.ordinals(parts)[0]
        name = _DENOMINATORS.get(parts, (ordinal, f"{ordinal}s"))[count != 1]
        way = f"(a|one{'|' * (parts == 2)}) {name}" if count == 1 else f"{self.bare(above)} {name}"
        if whole:
            return in_order(self.number(whole, is_count=True), "and", way)
        numbers = in_order(self.number(above), _BETWEEN_NUMBERS["/"], self.number(below))
        ways = f"(|and) {way}" * (count < parts), numbers
        return either(*ways, self._day(count, parts), self._day(parts, count))

    def _range(self, sign: str, first: str, last: str) -> str:
        """Or else a score, or a telephone number."""
        start = either(self.number(first), self.amount(first, sign) if sign else "")
        return in_order(start, _BETWEEN_NUMBERS["-"], self.token(sign + last))

    def _period(self, start: str, end: str) -> str:
        return in_order(self.token(start), "(to|until|through|)", self.token(end))

    def _foreign_money(self, country: str, sign: str, amount: str) -> str:
        """As in US$5."""
        name, currency = letters(country.upper()), self.unit(sign, [5, 1])
        return in_order(f"(|{name})", self.token(amount), f"(|{name})", currency)

    def _height(self, feet: str, inches: str) -> str:
        return in_order(self.bare(feet), "(foot|feet|)", self.bare(inches), "(|inches)")

    def _power(self, base: str, exponent: str) -> str:
        name = {"2": "squared", "3": "cubed"}.get(exponent, "")
        power = f"to the ({_ordinal(int(exponent))} (|power)|(power of|) {self.bare(exponent)})"
        return in_order(self.number(base), either(name, power))

    def _version(self, numbers: str) -> str:
        return " (point|dot|) ".join(map(self.number, numbers.split(".")))

    def _address(self, address: str) -> str:
        """Readers often leave out how it begins."""
        start, rest = re.split(r"(?i)^((?:\w+://)?(?:www\.)?)", address)[1:]

        def read(text: str) -> str:
            parts = re.split(r"([./:_])", text)
            return in_order(
                *(_ADDRESS_LINKS.get(part) or self.runs(part) for part in parts if part)
            )

        return in_order(f"({read(start)}|)" if start else " ", read(rest))


@cache
def words_of_readings() -> set[str]:
    """Those that readings may need beyond the commonest words and a text's own."""
    tables = _SIGNS, _LINKS, _ABBREVIATIONS, _BEFORE_NUMBERS, _UNITS
    units = (name for symbol in ENGLISH.symbols() for name in ENGLISH.units(symbol, [1, 5]))
    patterns = [*(way for table in tables for way in table.values()), *map(_ordinal, range(101))]
    return {*words_in(" ".join([*patterns, *units, "nought nil zed lakh crore"]))}


@cache
def reader_for(language: Language) -> Reader:
    """The one that knows most of a language."""
    return EnglishReader(language) if language.code == "en" else Reader(language)
