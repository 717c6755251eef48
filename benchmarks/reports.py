"""What `align --report` costs, and how soon Chromium shows the page.

python benchmarks/reports.py CORPUS [MODEL]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from measure import SENONE, print_table, run

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browser import Page, start_chromium

SHOWN = "document.querySelector('.spectrogram') && $('#chosen').textContent == chosen.id"


def waits(path: Path) -> tuple[float, float]:
    """In a new browser: the seconds to the first spectrogram, and then to the last clip's."""
    driver = start_chromium() or sys.exit("install chromium and chromedriver")
    try:
        start = time.perf_counter()
        page = Page(driver, path)
        page.wait_for(SHOWN)
        opened = time.perf_counter()
        page.run("const last = clips.at(-1); clipRow(last); choose(last)")
        page.wait_for(SHOWN)
        return opened - start, time.perf_counter() - opened
    finally:
        driver.quit()


def main(corpus: str, *model: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        align = [*SENONE, "align", corpus, *(["-m", *model] if model else []), "-o", folder]
        plain, reported = run(*align), run(*align, "--overwrite", "--report", page)
        sizes = [[page], Path(folder, "report_files").glob("*")]
        megabytes = [sum(file.stat().st_size for file in files) / 1e6 for files in sizes]
        times = map(statistics.median, zip(*(waits(page) for _ in range(3)), strict=True))
    header = ["Align (s)", "With the report", "Page (MB)", "Folder", "Opens (s)", "Another clip"]
    figures = [plain.seconds, reported.seconds, *megabytes, *times]
    print_table(header, [[f"{figure:.2f}" for figure in figures]])


if __name__ == "__main__":
    main(*sys.argv[1:])
