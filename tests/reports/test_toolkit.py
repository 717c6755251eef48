from xml.etree import ElementTree

import numpy as np
import pytest

from senone import SenoneError
from senone.reports import (
    Bars,
    Curve,
    Curves,
    HeatMap,
    Html,
    facts,
    figure,
    row,
    save_plot,
    section,
    table,
    tag,
    write_page,
)

NAMES = ["<b>", "$x$", "=1+1", "_a&amp;", '"</svg>', "മലയാളം", "$\\frac{"]
VALUES = np.arange(len(NAMES), dtype=float)
PLOTS = [
    Curves(
        [
            Curve(n, [1, 2, 4], [3, k, None], [2, k - 1, 0], [4, k + 1, 0])
            for k, n in enumerate(NAMES)
        ],
        "x",
        "y",
        log_x=True,
    ),
    Curves([Curve("", NAMES, VALUES, VALUES - 1, VALUES + 1)], "x", "y"),
    Bars(NAMES, {"a": VALUES, "b": VALUES}, "z"),
    HeatMap([VALUES, VALUES * np.nan], NAMES, [0.5, 1], "x", "y", "z", best="least"),
]


def test_text_stays_text_in_a_page(tmp_path, open_page):
    content = [
        facts(dict.fromkeys(NAMES, 1)),
        section(NAMES[0], table(NAMES, [NAMES], NAMES[0]), row(map(figure, PLOTS))),
        [tag("p", name, title=name) for name in NAMES],
        tag("pre", "\udcff\0"),
    ]
    write_page(tmp_path / "page.html", "</title><b>", content)
    page = open_page(tmp_path / "page.html")
    assert page.driver.title == "</title><b>" and not page.texts("b")
    assert page.texts("dt") == page.texts("th") == page.texts("td") == page.texts("p") == NAMES
    assert page.run("return [...document.querySelectorAll('p')].map(p => p.title)") == NAMES
    assert page.texts("pre") == ["\ufffd\ufffd"]
    for n in range(len(PLOTS)):
        assert set(NAMES) <= set(page.texts(f".plot:nth-child({n + 1}) text"))


def test_tables_show_and_sort_numbers_as_numbers(tmp_path, open_page):
    rows = [["a", 1200], ["b", None], ["c", np.float32(-0.001)], ["d", 9.126]]
    write_page(tmp_path / "page.html", "", table(["name", "size"], rows, marked=[3]))
    page = open_page(tmp_path / "page.html")
    page.find("th.figure").click()
    assert page.texts("td.figure") == ["0.00", "9.13", "1,200", "–"]
    page.find("th.figure").click()
    assert page.texts("td.figure") == ["1,200", "9.13", "0.00", "–"]
    assert page.texts(".marked td") == ["d", "9.13"]


def test_a_page_runs_no_script_but_its_own(tmp_path, open_page):
    write_page(tmp_path / "page.html", "kept", Html("<script>document.title = 'lost'</script>"))
    page = open_page(tmp_path / "page.html")
    assert page.driver.title == "kept"
    assert "Content Security Policy" in page.driver.get_log("browser")[0]["message"]


def test_plots_as_files(tmp_path):
    for name in ("a.svg", "b.svg", "a.PDF"):
        save_plot(PLOTS[0], tmp_path / name)
    assert set(NAMES) <= set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert (tmp_path / "a.svg").read_bytes() == (tmp_path / "b.svg").read_bytes()
    assert (tmp_path / "a.PDF").read_bytes().startswith(b"%PDF")
    with pytest.raises(SenoneError, match="svg, pdf, png"):
        save_plot(PLOTS[0], tmp_path / "a.doc")


@pytest.mark.filterwarnings("error")
def test_plots_of_next_to_nothing():
    figure(Curves([Curve("a", [0], [np.nan], [np.nan], [np.nan])], "x", "y", log_x=True))
    figure(HeatMap([[None]], ["a"], ["b"], "x", "y", "z", best="most"))
