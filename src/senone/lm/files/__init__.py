"""The files of language models: ARPA, and a binary form that holds every kind."""

from senone.lm.files.arpa import read_arpa, write_arpa
from senone.lm.files.opening import check_lm_name, load_lm, load_ngrams, save_lm
