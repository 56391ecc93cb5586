"""Reads PubTator: an article's title and abstract, and then a row for each mention."""

import re

from tfmtmd.corpus.diagnostics import Notice
from tfmtmd.corpus.formats import offsets
from tfmtmd.corpus.formats.base import LabelledFile
from tfmtmd.corpus.formats.counting import Mark, Marked
from tfmtmd.errors import UserError
from tfmtmd.text.spans import Sentence

_PASSAGE = re.compile(r"(?P<id>[^\s|]+)\|(?P<kind>[ta])\|(?P<text>.*)")
_MENTION = re.compile(r"[^\t]+\t(\d{1,12})\t(\d{1,12})\t([^\t]*)\t *([^\t]*[^\t ]) *(?:\t.*)?")
_RELATION = re.compile(r"[^\t]+\t[^\t\d][^\t]*\t[^\t]+\t.+")


def matches(file: LabelledFile) -> bool:
    title = _PASSAGE.fullmatch(file.sample[0])
    return bool(title and title["kind"] == "t" and title["id"][-1].isdigit())


def parse(file: LabelledFile) -> list[Sentence]:
    """A title and its abstract are a sentence each. Offsets count one character between them."""
    diagnostics, articles = file.diagnostics, dict[str, Marked]()
    for number, line in enumerate(file.lines, 1):
        place, id = f"line {number}", re.split(r"[|\t]", line, maxsplit=1)[0]
        passage, article = _PASSAGE.fullmatch(line), articles.get(id)
        if passage and passage["kind"] == "t":
            if article:  # Joined files may repeat an article.
                articles[f"{id}|{place}"] = article
            articles[id] = Marked(passage["text"], [], number, place)
        elif passage and article:
            articles[id] = article._replace(text=f"{article.text}\n{passage['text']}")
        elif (
            article and (mention := _MENTION.fullmatch(line)) and int(mention[1]) <= int(mention[2])
        ):
            start, end, quote, label = mention.groups()
            article.marks.append(Mark(((int(start), int(end)),), label, place, quote or None))
        elif article and _RELATION.fullmatch(line):
            diagnostics.note(Notice.NOT_A_SPAN, place)
        elif line.strip():
            raise UserError(
                f"{file.name}, {place}: {line[:60]!r} is not a line of PubTator's. After "
                "ID|t|title and ID|a|abstract, write the id, start, end, text and type, "
                "tab-separated."
            )
    diagnostics.text, diagnostics.spans = "titles and abstracts", "the rows below"
    texts = sorted(articles.values(), key=lambda marked: marked.line)
    documents = offsets.read(texts, file.options, diagnostics)
    return [sentence for document in documents for sentence in offsets.by_line(document)]
