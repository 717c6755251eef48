"""From a `Model` to the files that HVite, HERest and HHEd take."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from senone.acoustic import AcousticModel
from senone.acoustic.inventory import GARBAGE_UNIT, GENDER, PAUSE_UNIT, as_neighbours
from senone.features.htk import USER, kind_of
from senone.interop.htk.acoustic import IMPOSSIBLE
from senone.interop.htk.config import format_config
from senone.interop.htk.contexts import joined_name
from senone.interop.htk.extras import EXPORTED_LM, EXTRAS, Extras, format_extras
from senone.interop.htk.phone_set import NOISE, SHORT_PAUSE, SILENCE, PhoneSet
from senone.interop.htk.tree_writer import TreeWriter
from senone.lm import save_lm
from senone.model import Model
from senone.runtime.arrays import Floats, Ints
from senone.runtime.errors import SenoneError
from senone.runtime.files import check_output, write_text
from senone.runtime.progress import log

_FILES = ("macros", "hmmdefs", "tiedlist", "trees", "dict", "config", EXTRAS, EXPORTED_LM)
_SUM_TOLERANCE = 0.009  # HTK wants transitions to add up to 1, and ours have floors on top
_VARIANCE_FLOOR = 0.01  # of that of all frames, as HCompV is usually told


def write(parts: Model, folder: Path, *, overwrite: bool) -> None:
    """Write `_FILES` to `folder`."""
    if parts.acoustic.tree.asks(GENDER):
        raise SenoneError("HTK cannot express HMMs that depend on gender; train a model for each")
    if folder.is_file():
        raise SenoneError(f"{folder} is a file; name a folder, as an HTK model has several")
    for name in _FILES:
        check_output(folder / name, overwrite=overwrite)
    acoustic = parts.acoustic.with_mixtures(parts.unadapted or parts.acoustic.mixtures)
    phones, kind, width = PhoneSet(parts), kind_of(parts.front_end), parts.front_end.dimensions
    options = f"~o\n<STREAMINFO> 1 {width}\n<VECSIZE> {width}<NULLD><{kind}><DIAGC>\n"
    mixtures, definitions = acoustic.mixtures, _Definitions(acoustic)
    floor = _VARIANCE_FLOOR * (mixtures.means.var(0) + mixtures.variances.mean(0))
    definitions.add_fillers(parts.pauses.usual)
    definitions.add_phones(phones)
    expansion = "FORCECXTEXP = T\n" * phones.has_context + "ALLOWXWRDEXP = T\n" * phones.cross_word
    user_front_end = parts.front_end if kind == USER else None
    scaled = tuple(definitions.scaled.items())
    texts = {
        "macros": f'{options}~v "varFloor1"\n{_vector("VARIANCE", floor)}',
        "trees": TreeWriter(acoustic, phones, definitions.state).text(),
        "hmmdefs": options + "".join(definitions.macros + definitions.hmms),
        "tiedlist": "".join(definitions.listed),
        "dict": phones.dictionary(),
        "config": format_config(parts.front_end) + expansion,
        EXTRAS: format_extras(Extras(parts.weights, parts.pauses, user_front_end, scaled)),
    }
    save_lm(parts.lm, folder / EXPORTED_LM)
    for name, text in texts.items():
        write_text(folder / name, text)
    if parts.scorer_model is not None:
        log.warning("HTK cannot run the network, so it gets only the Gaussians that need none.")
    if parts.unadapted is not None:
        log.warning("HTK has no passes that adapt, so it gets the speaker-independent Gaussians.")
    if kind == USER:
        log.warning(
            "HCopy cannot compute this model's features, so their kind is USER. "
            "Make them with `senone features -m MODEL --format htk`."
        )


class _Definitions:
    """The text of the HMMs, in which equal states and equal transitions are shared."""

    def __init__(self, model: AcousticModel) -> None:
        self._model, self._row = model, cache(self._row_of)
        self.state = cache(self._state_of)
        self._names: dict[str, str] = {}
        self.macros: list[str] = []
        self.hmms: list[str] = []
        self.listed: list[str] = []
        self.scaled: dict[tuple[float, ...], float] = {}

    def add_fillers(self, pausing: float) -> None:
        """Silence, the short pause that can be skipped, and noise."""
        tree, inventory = self._model.tree, self._model.inventory
        short, counts = inventory.short_pause_states, inventory.state_counts
        pause, garbage = (
            tree.children[tree.roots[unit, : counts[unit]]].tolist()
            for unit in (PAUSE_UNIT, GARBAGE_UNIT)
        )
        self._add(SILENCE, PAUSE_UNIT, pause[short:], first=short)
        self._add(SHORT_PAUSE, PAUSE_UNIT, pause[: short or None], entering=pausing)
        self._add(NOISE, GARBAGE_UNIT, garbage)

    def add_phones(self, phones: PhoneSet) -> None:
        """A physical HMM for each sequence of senones, and a line in the list for each triphone."""
        triphones, inventory = phones.triphones(), self._model.inventory
        left, centre, right = np.array(phones.phones)[triphones.T]
        units = as_neighbours(left[:, 0]), centre[:, 0], as_neighbours(right[:, 0])
        contexts = inventory.state_contexts(np.column_stack([*units, centre[:, 1:]]))
        senones = self._model.tree.senones(contexts).tolist()
        sides, counts, at = phones.context_names, inventory.state_counts.tolist(), 0
        physical: dict[tuple[int, ...], str] = {}
        for before, phone, after in triphones.tolist():
            name = joined_name(sides[before], phones.names[phone], sides[after])
            unit = phones.phones[phone].unit
            hmm_senones, at = senones[at : at + counts[unit]], at + counts[unit]
            if (first := physical.setdefault((phone, *hmm_senones), name)) is name:
                self._add(name, unit, hmm_senones)
            else:
                self.listed.append(f"{name} {first}\n")
            if phones.cross_word and before == after == PAUSE_UNIT:
                self.listed.append(f"{phones.names[phone]} {first}\n")

    def _add(
        self, name: str, unit: int, senones: Sequence[int], first: int = 0, entering: float = 1.0
    ) -> None:
        count = len(senones)
        rows = (self._row(unit, first, count, n, senone) for n, senone in enumerate(senones))
        before, after = _outer_rows(count, entering)
        transitions = self._macro("~t", "T", "".join([before, *rows, after]))
        states = (f'<STATE> {n}\n~s "{self.state(tied)}"\n' for n, tied in enumerate(senones, 2))
        body = f'<NUMSTATES> {count + 2}\n{"".join(states)}~t "{transitions}"\n'
        self.hmms.append(f'~h "{name}"\n<BEGINHMM>\n{body}<ENDHMM>\n')
        self.listed.append(f"{name}\n")

    def _row_of(self, unit: int, first: int, count: int, state: int, senone: int) -> str:
        """A state's transitions, in an HMM of `count` of the unit's states from `first` on."""
        targets = self._model.inventory.topologies[unit].successors[first + state]
        row = np.zeros(count + 2)
        for target, weight in zip(targets, self._model.transitions[senone].tolist(), strict=False):
            row[min(target - first, count) + 1] = np.exp(weight)
        row[row < 2 * IMPOSSIBLE] = 0
        if abs((total := float(row.sum())) - 1) > _SUM_TOLERANCE:
            row = (row / total).astype(np.float32)
            self.scaled[tuple(row.tolist())] = total
        return _numbers(row)

    def _state_of(self, senone: int) -> str:
        mixtures = self._model.mixtures
        rows = range(*mixtures.offsets[senone : senone + 2])
        lines = [f"<NUMMIXES> {len(rows)}\n"] * (len(rows) > 1)
        constants = np.log(2 * np.pi * mixtures.variances[rows].astype(float)).sum(1).tolist()
        for number, (row, constant) in enumerate(zip(rows, constants, strict=True), 1):
            variances = mixtures.variances[row]
            lines += [f"<MIXTURE> {number}{_numbers([mixtures.weights[row]])}"] * (len(rows) > 1)
            lines += [_vector("MEAN", mixtures.means[row]), _vector("VARIANCE", variances)]
            lines += ["<GCONST>", _numbers([constant])]
        return self._macro("~s", "ST", "".join(lines))

    def _macro(self, kind: str, prefix: str, text: str) -> str:
        if text not in self._names:
            self._names[text] = f"{prefix}_{len(self._names) + 1}"
            self.macros.append(f'{kind} "{self._names[text]}"\n{text}')
        return self._names[text]


@cache
def _outer_rows(states: int, entering: float) -> tuple[str, str]:
    """The text before and after the transitions of the emitting states."""
    entry = _numbers([0, entering, *[0] * (states - 1), 1 - entering])
    return f"<TRANSP> {states + 2}\n{entry}", _numbers([0] * (states + 2))


def _vector(keyword: str, values: Floats) -> str:
    return f"<{keyword}> {len(values)}\n{_numbers(values)}"


def _numbers(values: Sequence[float] | Floats | Ints) -> str:
    """Nine digits give back every float32."""
    return " %.9g" * len(values) % tuple(np.asarray(values, float).tolist()) + "\n"
