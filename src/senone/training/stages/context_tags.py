"""The tags of a context that not every corpus can give: stress and gender."""

from collections.abc import Sequence

from senone.acoustic.inventory import GENDER, STRESS
from senone.corpus import Utterance
from senone.lexicon import Lexicon
from senone.lexicon.pronunciation import stress_of
from senone.runtime.errors import SenoneError
from senone.training.stages.genders import check_genders, with_genders
from senone.training.state import State


def check_tags(columns: Sequence[int], utterances: Sequence[Utterance], lexicon: Lexicon) -> None:
    """Refuse `columns` of a context that the corpus and the lexicon leave blank."""
    if GENDER in columns:
        check_genders(utterances)
    if STRESS in columns and all(stress_of(phone) is None for phone in lexicon.phones):
        raise SenoneError(
            'the tag "stress" needs a lexicon whose vowels have stress digits, as in CMUdict'
        )


def with_tags(state: State, columns: Sequence[int]) -> State:
    """With those `columns` filled in the contexts of the training graphs."""
    return with_genders(state) if GENDER in columns else state
