"""Word and phone error of G2P on words held out of a pronunciation dictionary.

    python benchmarks/g2p.py cmudict.txt.xz

The dictionary has a word and its phones on each line. A checksum of the word puts it, with all
its variants, in one of twenty parts: part 0 is for choosing settings, parts 1 and 2 are the
test, and the rest is for training.
"""

import argparse
import re
import time
import zlib
from collections import defaultdict

from kaldialign import edit_distance

from senone.lexicon.g2p import G2P
from senone.runtime.compression import read_unpacked
from senone.runtime.parallel import using_jobs

PARTS = {"tuning": {0}, "test": {1, 2}, "training": set(range(3, 20))}


def read_dictionary(path: str, keep_stress: bool) -> dict[str, list[tuple[str, ...]]]:
    variants = defaultdict(list)
    for line in read_unpacked(path).decode().splitlines():
        if line.strip() and not line.startswith(";;;"):
            word, *phones = line.partition(" #")[0].split()
            kept = phones if keep_stress else [phone.rstrip("012") for phone in phones]
            variants[re.sub(r"\(\d+\)$", "", word).upper()].append(tuple(kept))
    return variants


def words_in(part: str, words: dict[str, list[tuple[str, ...]]]) -> list[str]:
    return [word for word in words if zlib.crc32(word.encode()) % 20 in PARTS[part]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("dictionary")
    parser.add_argument("--part", choices=["test", "tuning"], default="test")
    parser.add_argument("--keep-stress", action="store_true")
    options = parser.parse_args()
    variants = read_dictionary(options.dictionary, options.keep_stress)
    training, held_out = words_in("training", variants), words_in(options.part, variants)

    G2P.train([("a", ["a"])]).spell(["a"])  # load the kernels before timing
    with using_jobs(1):
        started = time.process_time()
        g2p = G2P.train((word, phones) for word in training for phones in variants[word])
        trained = time.process_time()
        g2p.spell(held_out[:1])
        ready = time.process_time()
        guesses = g2p.spell(held_out)
        finished = time.process_time()

    wrong = missed = phone_errors = phone_count = 0
    for word, guess in zip(held_out, guesses, strict=True):
        best = guess[0].phones if guess else ()
        errors, length = min((edit_distance(v, best)["total"], len(v)) for v in variants[word])
        wrong += errors > 0
        missed += not any(other.phones in variants[word] for other in guess)
        phone_errors += errors
        phone_count += length
    print(f"Training words     {len(training):,}")
    print(f"Held-out words     {len(held_out):,} ({options.part})")
    print(f"Word error         {wrong / len(held_out):.2%}")
    print(f"  with runners-up  {missed / len(held_out):.2%}")
    print(f"Phone error        {phone_errors / phone_count:.2%}")
    print(f"Guesses a word     {sum(map(len, guesses)) / len(held_out):.2f}")
    print(f"Training           {trained - started:.2f} s of one core")
    print(f"First use          {ready - trained:.2f} s")
    print(f"Spelling           {len(held_out) / (finished - ready):,.0f} words a second")
    print(f"Arrays             {sum(a.nbytes for a in g2p.to_arrays().values()) / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
