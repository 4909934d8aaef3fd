"""Draws the figures that `benchmarks.speed --json FILE` has saved."""

import argparse
import json
from html import escape
from pathlib import Path

from benchmarks.results import median
from benchmarks.works import MAIN, PLAIN, WORKS, Contender

WIDTH, MARGIN, BARS_LEFT, LONGEST, ROW = 780, 20, 275, 360, 22

# It has a background of its own, as a page's theme need not be the system's.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.paper { fill: #ffffff } .note { fill: #59636e }
.title, text.scrapy-dist { font-weight: 600 }
rect.scrapy { fill: #818b98 } rect.scrapy-redis { fill: #d9822b } rect.scrapy-dist { fill: #0969da }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .paper { fill: #0d1117 } .note { fill: #9198a1 }
  rect.scrapy-dist { fill: #4493f8 }
}
"""


def text(x, y, words, kind):
    return f'<text x="{x:.0f}" y="{y}" class="{kind}">{escape(words)}</text>'


def rates_of(entry):
    return {
        Contender(each["system"], each["ms"], each["cluster"]): median(each["runs"], "rate")
        for each in entry["contenders"]
    }


def bars(rates, top):
    for number, (contender, rate) in enumerate(rates.items(), 1):
        y, length = top + number * ROW, max(1, LONGEST * rate / max(rates.values()))
        figure = f"{rate:,.0f}" if rate >= 10 else f"{rate:.1f}"
        if PLAIN in rates and contender != PLAIN:
            figure += f" ({rate / rates[PLAIN]:.2f}\N{MULTIPLICATION SIGN})"
        yield text(MARGIN + 12, y, str(contender), contender.system)
        yield (
            f'<rect x="{BARS_LEFT}" y="{y - 12}" width="{length:.1f}" height="15" rx="2"'
            f' class="{contender.system}"/>'
        )
        yield text(BARS_LEFT + length + 6, y, figure, contender.system)


def draw(entries):
    title = (
        "Pages a second of one worker, and the ratio to plain Scrapy. Each crawl has its own scale."
    )
    shapes, y = [text(MARGIN, 28, title, "note")], 28
    for entry in entries:
        rates, y = rates_of(entry), y + ROW + 12
        shapes += [text(MARGIN, y, entry["title"], "title"), *bars(rates, y)]
        y += len(rates) * ROW
    size = f'width="{WIDTH}" height="{y + MARGIN}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size}'
            f' viewBox="0 0 {WIDTH} {y + MARGIN}">',
            f"<title>{title}</title><style>{STYLE}</style>",
            f'<rect {size} rx="6" class="paper"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path, metavar="FILE")
    parser.add_argument("works", nargs="*", metavar="WORK", help="by default, the main ones")
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/speed.svg"))
    options = parser.parse_args()
    saved = json.loads(options.figures.read_text())
    names = options.works or [name for name in MAIN if name in saved]
    present = [name for name in WORKS if name in saved]
    if not names or not set(names) <= set(present):
        parser.error(f"name works of which {options.figures} has figures: {present}")
    options.output.write_text(draw([saved[name] for name in names]), "utf-8")


if __name__ == "__main__":
    main()
