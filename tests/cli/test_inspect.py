import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from senone.acoustic.drawing import as_svg, trees_of


def busiest(trained):
    units = trained.acoustic.tree.uses(trained.acoustic.inventory)[0]
    return trained.acoustic.inventory.units[np.bincount(units)[2:].argmax() + 2]


def test_the_summary_counts_what_the_model_has(cli, trained, model_file):
    data = json.loads(cli("inspect", model_file, "--json").stdout)
    mixtures = trained.acoustic.mixtures
    assert sum(unit["gaussians"] for unit in data["units"]) == len(mixtures.weights)
    assert sum(unit["senones"] for unit in data["units"]) == data["senones"] == len(mixtures.sizes)
    assert data["parameters"]["means"] == data["gaussians"] * data["front_end"]["dimensions"]
    passes = [(each["stage"], value) for each in data["likelihoods"] for value in each["passes"]]
    assert passes == list(trained.history.likelihoods)
    text = cli("inspect", model_file, "--units").stdout
    assert (
        "monophones, add_pitch, triphones, lda" in text
        and f"{data['parameters']['total']:,}" in text
    )
    assert f"{passes[-1][1]:.2f}" in text and "garbage" in text


def test_a_tree_as_text_has_the_senones_of_its_state(cli, trained, model_file):
    unit, acoustic = busiest(trained), trained.acoustic
    lines = cli("inspect", model_file, "--tree", unit, "--state", 1).stdout.splitlines()
    shown = {int(line.split("senone ")[1].split(",")[0]) for line in lines if "senone" in line}
    units, states, senones = acoustic.tree.uses(acoustic.inventory)
    assert shown == {*senones[(units == acoustic.inventory.number(unit)) & (states == 0)]}
    assert lines[0] == f"{unit}, state 1" and len(lines) == 2 * len(shown)


def test_yes_leads_where_the_tree_does(trained):
    unit, tree = busiest(trained), trained.acoustic.tree
    node = tree.roots[trained.acoustic.inventory.number(unit), 0]
    while tree.questions[node] >= 0:
        node = tree.children[node] + 1
    (nodes,) = trees_of(trained.acoustic, unit, 1).values()
    first = next(each for each in nodes if each.senone is not None)
    assert (first.answer, first.senone) == ("yes", tree.children[node])


def test_a_picture_keeps_labels_as_text(cli, trained, model_file):
    cli("inspect", model_file, "--tree", busiest(trained), "-o", "tree.svg")
    assert "senone" in "".join(ElementTree.parse("tree.svg").getroot().itertext())
    before = Path("tree.svg").read_bytes()
    cli("inspect", model_file, "--tree", "pause", "-o", "tree.svg", status=1)
    assert Path("tree.svg").read_bytes() == before

    inventory = trained.acoustic.inventory
    odd = replace(
        inventory, units=(*inventory.units[:2], *(f'<{u}>&"\x01' for u in inventory.units[2:]))
    )
    trees = trees_of(replace(trained.acoustic, inventory=odd), f'<{busiest(trained)}>&"\x01')
    root = ElementTree.fromstring(as_svg(trees))
    assert f'<{busiest(trained)}>&"' in "".join(root.itertext())


def test_wrong_choices_are_named(cli, trained, model_file):
    assert "unknown unit" in cli("inspect", model_file, "--tree", "nope", status=1).output
    wrong = cli("inspect", model_file, "--tree", busiest(trained), "--state", 9, status=1)
    assert "from 1 to 3" in wrong.output
    cli("inspect", model_file, "-o", "tree.svg", status=2)
