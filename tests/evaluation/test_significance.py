import json
from itertools import product

import numpy as np
import pytest
from scipy import stats

from senone import SenoneError
from senone.evaluation import confidence_interval, paired_test, score


def scored(errors, lengths, speakers=3):
    ids = [f"s{n % speakers}-{n}" for n in range(len(lengths))]
    said = {id: "a " * length for id, length in zip(ids, lengths, strict=True)}
    heard = ("b " * wrong + "a " * (n - wrong) for wrong, n in zip(errors, lengths, strict=True))
    return score(said, dict(zip(ids, heard, strict=True)))


@pytest.mark.parametrize("seed", range(6))
def test_p_is_the_share_of_all_swaps_that_differ_as_much(seed):
    first, second = np.random.default_rng(seed).integers(0, 2 + seed, (2, 10))
    sums = np.array(list(product((1, -1), repeat=10))) @ (first - second)
    found = paired_test(scored(first, [8] * 10), scored(second, [8] * 10))
    assert found.p == pytest.approx((abs(sums) >= abs(sums[0])).mean())
    assert found.wer == pytest.approx(100 * sums[0] / 80)


def test_single_words_give_the_sign_test():
    first, second = np.repeat([[1, 0, 1], [0, 1, 1]], [260, 200, 50], axis=1)
    found = paired_test(scored(first, [1] * 510), scored(second, [1] * 510))
    assert found.p == pytest.approx(stats.binomtest(200, 460).pvalue)


def test_intervals_agree_with_scipy():
    random = np.random.default_rng(0)
    lengths = random.integers(1, 30, 200)
    first, second = random.binomial(lengths, [[0.2], [0.17]])
    ours, theirs = scored(first, lengths), scored(second, lengths)
    difference = paired_test(ours, theirs)

    def rate(errors, words, axis):
        return 100 * errors.sum(axis) / words.sum(axis)

    for errors, found in (
        (first, confidence_interval(ours)),
        (first - second, (difference.low, difference.high)),
    ):
        expected = stats.bootstrap((errors, lengths), rate, paired=True, method="percentile", rng=0)
        assert found == pytest.approx(tuple(expected.confidence_interval), abs=0.15)


def test_speakers_count_as_one_each():
    bad_speaker, perfect = scored([4, 0, 0] * 30, [4] * 90), scored([0] * 90, [4] * 90)
    assert paired_test(bad_speaker, perfect).p < 1e-8
    assert paired_test(bad_speaker, perfect, "speaker").p == pytest.approx(1)
    assert confidence_interval(bad_speaker, "speaker")[0] == 0 < confidence_interval(bad_speaker)[0]
    assert paired_test(perfect, perfect).p == 1


def test_what_cannot_be_tested_is_refused():
    with pytest.raises(SenoneError, match="same reference"):
        paired_test(scored([1, 0], [2, 2]), scored([1, 0], [2, 3]))
    with pytest.raises(SenoneError, match="one speaker"):
        confidence_interval(scored([1, 0], [2, 2], speakers=1), "speaker")


def test_the_command(cli, tmp_path):
    for name, words in {"ref": "aaaaaa", "hyp": "aaaaaa", "other": "bbbbb"}.items():
        (tmp_path / name).write_text("".join(f"u{n} {word}\n" for n, word in enumerate(words)))
    assert "95% interval 0.00% to 0.00%" in cli("score", "ref", "hyp", "--interval").stdout
    printed = cli("score", "ref", "hyp", "--against", "other", status=3).stdout
    assert "-100.00 points" in printed and "HYP is better" in printed
    assert "may be chance" in cli("score", "ref", "hyp", "--against", "hyp").stdout
    result = cli("score", "ref", "hyp", "--against", "other", "--json", status=3)
    assert json.loads(result.stdout)["difference"]["p"] == pytest.approx(2 / 2**6)
    assert "u5 in HYP2: no hypothesis" in result.stderr


def test_both_systems_are_scored_by_the_same_costs(cli, tmp_path):
    # sclite's costs, which a trn file asks for, count six errors in each, and Kaldi's five.
    (tmp_path / "ref").write_text("u0 a b c d e\nu1 a b c d e\n")
    (tmp_path / "hyp.txt").write_text("u0 d e x y z\nu1 d e x y z\n")
    (tmp_path / "hyp.trn").write_text("d e x y z (u0)\nd e x y z (u1)\n")
    assert "+0.00 points" in cli("score", "ref", "hyp.trn", "--against", "hyp.txt").stdout
    assert "+0.00 points" in cli("score", "ref", "hyp.txt", "--against", "hyp.trn").stdout
