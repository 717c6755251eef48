import math
import random
import re
from itertools import product

import pytest
from windows import ENCODINGS, resave

from senone import SenoneError
from senone.lm.grammar import Grammar, determinising, expansions, read_grammar

SHORT = [words for n in range(5) for words in product("abc", repeat=n)]


def random_rule(rng, depth, rules):
    """Its JSGF, and the probability of the best derivation of each of its sentences in SHORT."""

    def then(first, second):
        return best(
            (x + y, p * q) for x, p in first.items() for y, q in second.items() if len(x + y) < 5
        )

    def best(pairs):
        return dict(sorted(pairs, key=lambda pair: pair[1]))

    kind = rng.choice("wr" if depth == 0 else "w||  [*+")
    if kind == "r" and rng.random() < 0.5:
        return rng.choice(rules)
    if kind in "wr":
        word = rng.choice("abc")
        return rng.choice([word, f'"{word}"', word + " {a tag\\}}"]), {(word,): 1}
    (x, one), (y, other) = (random_rule(rng, depth - 1, rules) for _ in range(2))
    if kind == " ":
        return f"({x} /* then\n */ {y})", then(one, other)
    if kind == "|":
        v, w = rng.randint(1, 4), rng.randint(0, 4)
        shares = [(s, p * u / (v + w)) for u, own in [(v, one), (w, other)] for s, p in own.items()]
        return f"(/{v}/ {x} | /{w}.0f/ {y})", best(pair for pair in shares if pair[1])
    if kind != "[":
        once = one = {sentence: p / 2 for sentence, p in one.items()}
        for _ in range(4):
            one = best([*one.items(), *then(one, once).items()])
    if kind != "+":
        one = best([((), 0.5), *((sentence, p / 2) for sentence, p in one.items())])
    return f"[{x}]" if kind == "[" else f"(({x}){kind})", one


@pytest.mark.parametrize("seed", range(150))
def test_a_grammar_has_the_sentences_and_probabilities_that_enumeration_gives(seed, monkeypatch):
    monkeypatch.setattr(determinising, "_LONG_LIST", 1 if seed % 2 else 99)
    rng, text = random.Random(seed), "#JSGF V1.0 UTF-8 en;\ngrammar com.acme.g; // rules\n"
    rules = [("<NULL>", {(): 1}), ("<VOID>", {})]
    for n in range(3):
        body, sentences = random_rule(rng, 2, rules)
        text += f"<r{n}> = {body};\n"
        rules += [(f"<{prefix}r{n}>", sentences) for prefix in ("", "g.", "com.acme.g.")]
    grammar = Grammar.from_jsgf(text + "public <s> = <r2>; public <t> = d;")
    for sentence in SHORT:
        chance = math.exp(grammar.log_probability(sentence))
        assert chance == pytest.approx(sentences.get(sentence, 0) / 2, rel=1e-4), (text, sentence)


@pytest.mark.parametrize(
    ("rules", "pattern"),
    [
        ("public <s> = a | b <s>;", "b*a"),
        ("public <s> = a [<t>] <NULL>; <t> = b | c <s> {tag};", "(ac)*ab?"),
        ("public <s> = <t> c <t>; <t> = a [<t>];", "a+ca+"),
        ("public <s> = a | <s>;", "a"),
        ("public <s> = a b | c*;", "ab|c*"),
        ('public <s> = "a b"+ | c <VOID>;', "(ab)+"),
        ("public <s> = ([a] [b])* c;", "[ab]*c"),
    ],
)
def test_right_recursion_and_precedence(rules, pattern):
    grammar = Grammar.from_jsgf(rules)
    for sentence in SHORT:
        assert grammar.allows(sentence) == bool(re.fullmatch(pattern, "".join(sentence)))


def test_loops_that_no_finite_automaton_can_weigh_keep_their_sentences():
    grammar = Grammar.from_jsgf("public <s> = a+ b | (a | d)+ c;")
    assert grammar.log_probability("aaac") == pytest.approx(math.log(0.5 * 0.25**3))
    assert grammar.allows("a" * 200 + "b") and grammar.allows("a" * 200 + "dc")
    assert not grammar.allows("a" * 200 + "db")


def test_spellings_of_one_word_are_one_symbol_and_unused_words_none():
    grammar = Grammar.from_jsgf('public <s> = Stop now! | stop "it\\"s" | go <VOID>; <t> = x;')
    assert grammar.words == ("Stop", 'it"s', "now", "</s>")
    assert grammar.allows(["STOP", "now"]) and not grammar.allows(["go"])


def test_allowing_silence_adds_no_other_sentence():
    strict = Grammar.from_jsgf("public <s> = (a b)* c;")
    lenient = strict.or_nothing(-7)
    for sentence in SHORT:
        expected = strict.log_probability(sentence) if sentence else -7
        assert lenient.log_probability(sentence) == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_list_allows_its_phrases_in_any_order(tmp_path, newline):
    path = tmp_path / "list.txt"
    path.write_bytes(newline.join(["\ufeff# Commands", " a ", "", "B  c.", "a"]).encode())
    grammar = read_grammar(path)
    for sentence in SHORT:
        assert grammar.allows(sentence) == bool(re.fullmatch("(a|bc)+", "".join(sentence)))
    assert grammar.log_probability("abc") == pytest.approx(math.log(1 / 16))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#JSGF V1.0;\ngrammar g;\nimport <other.*>;", "line 3: `import` is not supported"),
        ("public <s> = <other.rule>;", "line 1: <other.rule> is a rule of another grammar"),
        ("public <s> = a |\n<s> b;", "line 2: <s> is used within itself.*recursion"),
        ("public <s> = a [<t>] b; <t> = <s>;", "<s> is used within itself"),
        ("public <s> = (a <s>)*;", "<s> is used within itself"),
        ("public <s> = a <s>;", "no sentence can be said"),
        ("public <s> = <NULL>;", "no words"),
        ("<s> = a;", "no public rule"),
        ("public <s> = <digt>; <digit> = a;", "<digt> is not defined; did you mean <digit>"),
        ("public <s> = a;\n<s> = b;", "line 2: <s> is already defined"),
        ("public <s> = a\n<t> = b;", "line 2: expected ; at the end of the rule <s> of line 1"),
        ("public <s> = a | | b;", "expected a word"),
        ("public <s> = (a;", r"expected \) to close"),
        ("public <s> = /1/ a | b;", "every alternative"),
        ("public <s> = /0/ a | /0/ b;", "above 0"),
        ("public <s> = /-1/ a | /2/ b;", "/-1/ is no weight"),
        ('public <s> = "a;', "quotation is not closed"),
        ("public <s> = a; /* b", "comment is not closed"),
        ("public <s> = a {b;", "tag is not closed"),
        ("public <s> = " + "(" * 5000, "nested over 100"),
        ("public " + "".join(f"<{n}> = <{n + 1}>;" for n in range(200)) + "<200> = a;", "nested"),
        ("yes\nno | maybe", "line 2: .* no plain word"),
        ("yes, no, maybe", "line 1: .* one a line"),
        ("yes, please\n1,000\nyes,no", "line 3: .* one a line"),
        ("zero,12\none,30", "line 1: .* one a line"),
        ("\n# nothing\n", "has no words"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_are_named_with_their_place(tmp_path, text, message):
    (path := tmp_path / "g.txt").write_text(text)
    with pytest.raises(SenoneError, match=rf"g\.txt.*{message}"):
        read_grammar(path)


def test_a_list_whose_words_also_start_its_phrases_stays_small():
    names = [f"n{n}" for n in range(2000)]
    grammar = Grammar.from_phrases([*names, *(f"{name} junior" for name in names)])
    assert len(grammar.automaton.symbols) < 4 * len(names)
    assert grammar.log_probability(["n1", "n2", "junior"]) == pytest.approx(-2 * math.log(8000))
    assert not grammar.allows(["n1", "junior", "junior"])


def test_grammars_that_explode_are_refused(monkeypatch):
    monkeypatch.setattr(expansions, "_MOST_STEPS", 10_000)
    monkeypatch.setattr(determinising, "_MOST_WORK", 10_000)
    doubling = "".join(f"<{n}> = <{n + 1}> <{n + 1}>;" for n in range(40)) + "<40> = a;"
    for rules in (doubling, "<s> = (a | b)* a" + " (a | b)" * 40 + ";"):
        with pytest.raises(SenoneError, match="too large"):
            Grammar.from_jsgf("public " + rules)


@ENCODINGS
@pytest.mark.parametrize(
    "text", ["#JSGF V1.0;\n// two\npublic <s> = (café\n| thé vert)+;\n", "# two\ncafé\nthé vert\n"]
)
def test_a_file_saved_on_windows_is_the_same_grammar(tmp_path, text, encoding):
    (path := tmp_path / "drinks.txt").write_text(text, "utf-8")
    resave(encoding, path)
    grammar = read_grammar(path)
    assert grammar.words == ("café", "thé", "vert", "</s>")
    assert grammar.allows(["thé", "vert", "café"]) and not grammar.allows(["thé"])
