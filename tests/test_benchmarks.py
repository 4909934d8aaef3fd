"""The speed benchmark and its chart work, at a size whose figures mean nothing."""

import json
from xml.etree import ElementTree


def test_figures_are_saved_and_drawn(fleet):
    options = ("--scale", 0.02, "--rounds", 1, "--json", "speed.json")
    assert fleet.python("-m", "benchmarks.speed", "pipeline-small", *options).wait() == 0
    saved = json.loads((fleet.directory / "speed.json").read_text())["pipeline-small"]
    pages = {each["system"]: each["runs"][0]["pages"] for each in saved["contenders"]}
    assert pages == {"scrapy": 80, "scrapy-dist": 80}

    drawing = fleet.python("-m", "benchmarks.chart", "speed.json", "pipeline-small", "-o", "a.svg")
    assert drawing.wait() == 0
    chart = ElementTree.parse(fleet.directory / "a.svg")
    plain, ours = (float(bar.get("width")) for bar in chart.findall("{*}rect")[1:])
    rates = [each["runs"][0]["rate"] for each in saved["contenders"]]
    assert abs(plain / ours / (rates[0] / rates[1]) - 1) < 0.05
