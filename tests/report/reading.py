"""Reads a report back."""

import re
from xml.etree import ElementTree


def parse(source):
    """Returns the body. It is read as XML, so an element that is left open fails the test."""
    return ElementTree.fromstring(re.search("<body>.*</body>", source, re.DOTALL)[0])


def text(element):
    return "".join(element.itertext())


def rows(body, kind):
    """Returns the cells of each row in the tables of a class, without intervals."""
    return [
        [text(row[0]), *((cell.text or text(cell)).strip() for cell in row[1:])]
        for row in body.iterfind(f".//table[@class='{kind}']/tbody/tr")
    ]


def stacks(body):
    """Returns for each place in dispute the text and note of each side's marks."""
    return [
        {side.get("data-side"): [(m.text, m.get("data-note")) for m in side] for side in stack}
        for stack in body.iterfind(".//span[@class='stack']")
    ]


def points(chart):
    """Returns the place of each point of a chart, by its tooltip."""
    return {
        point.find("{*}title").text: tuple(float(point.find(".//{*}use").get(n)) for n in "xy")
        for point in chart.iterfind(".//{*}g[@class='point']")
    }
