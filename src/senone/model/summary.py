"""What a model is made of and how it was trained, as plain data."""

from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from senone.acoustic import parameter_count
from senone.acoustic.drawing import unit_names
from senone.model.model import Model
from senone.runtime.settings import to_data


def summary(model: Model) -> dict[str, Any]:
    """Sizes, settings and the likelihood of each pass, ready for JSON."""
    acoustic, history, front_end = model.acoustic, model.history, model.front_end
    inventory, sizes = acoustic.inventory, acoustic.mixtures.sizes
    units, _, senones = acoustic.tree.uses(inventory)
    units, senones = np.unique([units, senones], axis=1)
    counts = (
        np.bincount(units, weights, len(inventory)).astype(int)
        for weights in (None, sizes[senones])
    )
    rows = zip(unit_names(acoustic), inventory.state_counts, *counts, strict=True)
    parameters = parameter_count(acoustic)
    return {
        "recognises": "phones" if inventory.phones_are_words else "words",
        "hours": history.hours,
        "speakers": history.speakers,
        "stages": history.recipe.get("stages", []),
        "likelihoods": [
            {"stage": stage, "passes": [float(value) for _, value in passes]}
            for stage, passes in groupby(history.likelihoods, itemgetter(0))
        ],
        "front_end": _with_shapes(front_end) | {"dimensions": front_end.dimensions},
        "adapts_to_speakers": model.unadapted is not None,
        "network": model.scorer_model and model.scorer_model.sizes(),
        "states": int(inventory.state_counts.sum()),
        "senones": len(sizes),
        "gaussians": int(sizes.sum()),
        "parameters": parameters._asdict() | {"total": parameters.total},
        "units": [
            {"name": name, "states": int(states), "senones": int(leaves), "gaussians": int(size)}
            for name, states, leaves, size in rows
        ],
        "lexicon_words": len(model.lexicon),
        "lm": {"order": model.lm.order, "symbols": len(model.lm.words)},
        "weights": {"lm": model.weights.lm, "penalty": model.weights.penalty},
        "recipe": history.recipe,
    }


def description(data: dict[str, Any]) -> dict[str, str]:
    """The main points of a `summary`, in words."""
    front_end, weights, lm = data["front_end"], data["weights"], data["lm"]
    steps = ", ".join(step["type"] for step in (front_end["analysis"], *front_end["steps"]))
    *kinds, (_, total) = data["parameters"].items()
    origin = {"Trained on": f"{data['hours']:.2f} hours by {data['speakers']:,} speakers"}
    if "imported_from" in data["recipe"]:
        origin = {"Imported from": data["recipe"]["imported_from"]}
    return {
        "Recognises": data["recognises"] + ", adapting to speakers" * data["adapts_to_speakers"],
        **origin,
        "Stages": ", ".join(stage["type"] for stage in data["stages"]) or "not known",
        "Front end": f"{steps}: {front_end['dimensions']} dimensions at {front_end['rate']} Hz",
        **_encoder(front_end["analysis"]),
        **({"Network": _sizes(data["network"])} if data["network"] else {}),
        "Units": f"{len(data['units']):,}, with {data['states']:,} states",
        "Senones": f"{data['senones']:,}",
        "Gaussians": f"{data['gaussians']:,}",
        "Parameters": f"{total:,}: " + ", ".join(f"{count:,} {kind}" for kind, count in kinds),
        "Lexicon": f"{data['lexicon_words']:,} words",
        "Language model": f"{lm['order']}-gram of {lm['symbols']:,} symbols",
        "Weights": f"LM weight {weights['lm']:g}, word penalty {weights['penalty']:g}",
    }


def _encoder(analysis: dict[str, Any]) -> dict[str, str]:
    if not (transformer := analysis.get("transformer")):
        return {}
    layers = ", ".join(map(str, transformer["layers"]))
    return {"Encoder": f"{transformer['source']}, layers {layers}"}


def _sizes(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _with_shapes(settings: object) -> dict[str, Any]:
    """Settings as data, with each array's shape in its place."""
    arrays: dict[str, np.ndarray] = {}

    def shown(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shown(item) for key, item in value.items()}
        if isinstance(value, list):
            return [shown(item) for item in value]
        return {"shape": list(arrays[value].shape)} if value in arrays else value

    return dict(shown(to_data(settings, arrays)))
