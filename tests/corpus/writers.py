"""Writes sentences in every format, as each tool does. It shares no code with the readers."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re


def tagged(sentence):
    """Returns each token, or else each character, with its BIO tag."""
    edges = sentence.tokens or [(at, at + 1) for at in range(len(sentence.text))]
    tags = {
        at: f"{'I' if at > start else 'B'}-{label}"
        for start, end, label in sentence.spans
        for at in range(start, end)
    }
    return [(sentence.text[start:end], tags.get(start, "O")) for start, end in edges]


def columns(sentences, gap="\t"):
    return "\n".join("".join(f"{a}{gap}{b}\n" for a, b in tagged(s)) for s in sentences)


def conllu(sentences):
    def rows(sentence):
        for number, (token, tag) in enumerate(tagged(sentence), 1):
            misc = "_" if tag == "O" else f"NER={tag}|SpaceAfter=No"
            yield f"{number}\t{token}\t_\tX\t_\t_\t0\tdep\t_\t{misc}\n"

    return "".join(f"# sent_id = {n}\n{''.join(rows(s))}\n" for n, s in enumerate(sentences))


def word_tag(sentences, mark="/"):
    return "".join(" ".join(map(mark.join, tagged(s))) + "\n" for s in sentences)


def sheet(sentences, delimiter=",", header=True, ids=None, quoting=csv.QUOTE_MINIMAL):
    """`ids` is "all" for an id on every row, "first" for one a sentence, None for empty rows."""
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n", quoting=quoting)
    writer.writerows([["Sentence #"] * bool(ids) + ["Word", "Tag"]] * header)
    for number, sentence in enumerate(sentences, 1):
        for place, row in enumerate(tagged(sentence)):
            id = "" if place and ids == "first" else f"Sentence: {number}"
            writer.writerow([id, *row] if ids else row)
        writer.writerows([["", ""]] * (not ids))
    return file.getvalue()


def utf16(sentence, offset):
    return len(sentence.text[:offset].encode("utf-16-le")) // 2


def doccano(n, s):
    label = [[utf16(s, a), utf16(s, b), label] for a, b, label in s.spans]
    return {"id": n, "text": s.text, "label": label, "Comments": []}


def doccano_relations(n, s):
    keys = "start_offset", "end_offset", "label"
    entities = [dict(zip(keys, span, strict=True), id=7) for span in doccano(n, s)["label"]]
    return {"id": n, "text": s.text, "entities": entities, "relations": []}


def prodigy(n, s):
    tokens = [{"text": s.text, "start": 0, "end": len(s.text), "id": 0, "ws": False}]
    spans = {"spans": [span._asdict() for span in s.spans]} if s.spans else {}
    return {"text": s.text, "tokens": tokens, **spans, "_view_id": "ner_manual", "answer": "accept"}


def tag_output(n, s):
    spans = [
        {"task": "ner", **span._asdict(), "text": s.text[span.start : span.end], "score": 0.5}
        for span in s.spans
    ]
    return {"text": s.text, "spans": spans}


def regions(s):
    quotes = (mention.replace("\n", "\\n") for mention in s.mentions())
    pairs = zip(s.spans, quotes, strict=True)
    return [{"start": a, "end": b, "text": quote, "labels": [x]} for (a, b, x), quote in pairs]


def label_studio(n, s):
    result = [{"from_name": "label", "type": "labels", "value": value} for value in regions(s)]
    annotations = [{"id": n, "result": result, "was_cancelled": False}]
    return {"id": n, "annotations": annotations, "predictions": [], "data": {"text": s.text}}


def json_min(n, s):
    label = {"label": regions(s)} if s.spans else {}
    return {"text": s.text, "id": n, **label, "annotator": 1, "annotation_id": n}


def tokens_and_tags(n, s):
    tokens, tags = zip(*tagged(s), strict=True)
    return {"id": str(n), "tokens": tokens, "pos_tags": [0] * len(tags), "ner_tags": tags}


def json_lines(shape, **options):
    return lambda sentences: "".join(
        json.dumps(shape(*item), **options) + "\n" for item in enumerate(sentences, 1)
    )


def json_array(shape, **options):
    return lambda sentences: json.dumps([shape(*x) for x in enumerate(sentences, 1)], **options)


def brat(sentences):
    """Returns the text and the annotations of one document."""
    text, rows = "", []
    for sentence in sentences:
        for (a, b, label), quote in zip(sentence.spans, sentence.mentions(), strict=True):
            rows.append(f"T{len(rows) + 1}\t{label} {len(text) + a} {len(text) + b}\t{quote}\n")
        text += sentence.text + "\n"
    return text, "".join(rows)


def spacy_pair(n, s):
    return [s.text, {"entities": [list(span) for span in s.spans]}]


def ner_annotator(sentences):
    return json.dumps(
        {"classes": ["X"], "annotations": [*(spacy_pair(0, s) for s in sentences), None]}
    )


def spacy_python(sentences):
    pairs = [(s.text, {"entities": list(map(tuple, s.spans))}) for s in sentences]
    return "TRAIN_DATA = [\n" + "".join(f"    {pair!r},\n" for pair in pairs) + "]\n"


def cluener(n, s):
    label = {}
    for (start, end, name), quote in zip(s.spans, s.mentions(), strict=True):
        label.setdefault(name, {}).setdefault(quote, []).append([start, end - 1])
    return {"text": s.text, "label": label}


def cmeee(n, s):
    spans = [
        {"start_idx": a, "end_idx": b - 1, "type": x, "entity": s.text[a:b]} for a, b, x in s.spans
    ]
    return {"text": s.text, "entities": spans}


def ccks(n, s):
    spans = [{"label_type": x, "overlap": 0, "start_pos": a, "end_pos": b} for a, b, x in s.spans]
    return {"originalText": s.text, "entities": spans}


def dataturks(n, s):
    points = [(x, {"start": a, "end": b - 1, "text": s.text[a:b]}) for a, b, x in s.spans]
    return {"content": s.text, "annotation": [{"label": [x], "points": [p]} for x, p in points]}


def gliner(n, s):
    edges = s.tokens or [(at, at + 1) for at in range(len(s.text))]
    starts, ends = ([edge[side] for edge in edges] for side in (0, 1))
    spans = [[starts.index(a), ends.index(b), label] for a, b, label in s.spans]
    return {"tokenized_text": [s.text[a:b] for a, b in edges], "ner": spans}


def spacy_2(sentences):
    tokens = ([{"orth": a, "tag": "X", "ner": b} for a, b in tagged(s)] for s in sentences)
    return json.dumps([{"id": 0, "paragraphs": [{"sentences": [{"tokens": t} for t in tokens]}]}])


def as_csv(rows, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return file.getvalue()


def label_studio_csv(sentences):
    rows = [
        [n, n, json.dumps(regions(s)) * bool(s.spans), s.text] for n, s in enumerate(sentences, 1)
    ]
    return as_csv([["annotation_id", "id", "label", "text"], *rows])


def label_studio_conll(sentences):
    return "-DOCSTART- -X- O\n" + columns(sentences, " -X- _ ")


def entity_rows(sentences):
    yield ["文本", "实体", "开始", "结束", "类型"]
    for s in sentences:
        yield from [[s.text, s.text[a:b], a, b, x] for a, b, x in s.spans] or [[s.text, *[""] * 4]]


def lists_in_cells(sentences):
    rows = (map(list, zip(*tagged(s), strict=True)) for s in sentences)
    return as_csv([["tokens", "ner_tags"], *rows])


def pubtator(sentences):
    def article(n, s):
        mentions = (f"{n}\t{a}\t{b}\t{s.text[a:b]}\t{x}\t-1\n" for a, b, x in s.spans)
        return f"{n}|t|{s.text}\n{n}|a|\n{''.join(mentions)}\n"

    return "".join(article(*each) for each in enumerate(sentences, 1))


def webanno(sentences, header=True):
    def escaped(text):
        return re.sub(r"[\\\[\]|_;*]|->", r"\\\g<0>", text)

    lines, done = ["#FORMAT=WebAnno TSV 3.3", "#T_SP=custom.Name|kind", ""] * header, 0
    for number, s in enumerate(sentences, 1):
        lines += ["", f"#Text={escaped(s.text)}"] if header else [""]
        for place, (a, b) in enumerate(s.tokens or [(at, at + 1) for at in range(len(s.text))], 1):
            own = (
                f"{escaped(x)}[{done + start + 1}]" for start, end, x in s.spans if start <= a < end
            )
            edges = f"{done + utf16(s, a)}-{done + utf16(s, b)}"
            lines.append(f"{number}-{place}\t{edges}\t{escaped(s.text[a:b])}\t{next(own, '_')}\t")
        done += utf16(s, len(s.text)) + 1
    return "\n".join(lines) + "\n"


def germeval(sentences):
    def rows(sentence):
        return "".join(f"{n}\t{a}\t{b}\tO\n" for n, (a, b) in enumerate(tagged(sentence), 1))

    return "".join(f"#\ta source\t[2020-01-01]\t\n{rows(s)}\n" for s in sentences)


def inline(sentences, style="{{{{{label}:{text}}}}}"):
    def line(s):
        text = s.text
        for a, b, label in reversed(s.spans):
            text = text[:a] + style.format(label=label, text=text[a:b]) + text[b:]
        return f"{text}\n"

    return "".join(map(line, sentences))


def parquet(sentences):
    import pyarrow.parquet

    rows = [tagged(s) for s in sentences]
    names = sorted({tag for row in rows for _, tag in row})
    feature = {"_type": "Sequence", "feature": {"_type": "ClassLabel", "names": names}}
    table = pyarrow.table(
        {
            "tokens": [[token for token, _ in row] for row in rows],
            "ner_tags": [[names.index(tag) for _, tag in row] for row in rows],
        },
        metadata={"huggingface": json.dumps({"info": {"features": {"ner_tags": feature}}})},
    )
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


def docbin(sentences):
    import spacy.tokens

    docs = []
    for s in sentences:
        docs.append(spacy.tokens.Doc(spacy.vocab.Vocab(), list(s.text), [False] * len(s.text)))
        docs[-1].set_ents([docs[-1].char_span(*span) for span in s.spans])
    return spacy.tokens.DocBin(docs=docs).to_bytes()


def workbook(*sheets):
    """Takes the rows of each sheet."""
    import openpyxl

    book = openpyxl.Workbook()
    for index, rows in enumerate(sheets):
        page = book.create_sheet() if index else book.active
        for row in rows:
            page.append(row)
        for cell in (cell for row in page for cell in row if cell.data_type in "fe"):
            cell.data_type = "s"
    book.save(file := io.BytesIO())
    return file.getvalue()


def xlsx(sentences):
    return workbook([["word", "tag"], *(row for s in sentences for row in [*tagged(s), []])])


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


WITH_OFFSETS = {
    "doccano": json_lines(doccano, ensure_ascii=False),
    "doccano with relations": json_lines(doccano_relations),
    "prodigy": json_lines(prodigy),
    "tag": json_lines(tag_output, ensure_ascii=False),
    "label studio": json_array(label_studio),
    "json-min": json_array(json_min, indent=2, ensure_ascii=False),
    "spacy's tuples": json_array(spacy_pair, indent=1),
    "spacy's tuples by line": json_lines(spacy_pair),
    "spacy's tuples in python": spacy_python,
    "ner annotator": ner_annotator,
    "cluener": json_lines(cluener),
    "cmeee": json_array(cmeee),
    "ccks": json_lines(ccks),
    "dataturks": json_lines(dataturks),
}
# These have no way to write a line end in a text, or do not keep which kind it was.
ON_ONE_LINE = {
    "label studio's csv": label_studio_csv,
    "a row for each entity": lambda sentences: as_csv(entity_rows(sentences)),
    "pubtator": pubtator,
    "webanno": webanno,
    "webanno without its header": lambda sentences: webanno(sentences, header=False),
    "boson": inline,
    "yedda": lambda sentences: inline(sentences, "[@{text}#{label}*]"),
}
BINARY = {"parquet": parquet, "xlsx": xlsx}
WITH_TAGS = {
    "tabs": columns,
    "spaces": lambda sentences: columns(sentences, " "),
    "conllu": conllu,
    "word/tag": word_tag,
    "word_tag": lambda sentences: word_tag(sentences, "_"),
    "tokens": json_lines(tokens_and_tags),
    "gliner": json_array(gliner),
    "spacy 2": spacy_2,
    "germeval": germeval,
    "label studio's conll": label_studio_conll,
    "wikiann": lambda sentences: re.sub(r"(?m)^(?=.)", "en:", columns(sentences)),
    "word|pos|tag": lambda sentences: word_tag(sentences, "|NN|"),
    "lists in cells": lists_in_cells,
    "csv": sheet,
    "csv without a header": lambda sentences: sheet(sentences, header=False),
    "csv with ids": lambda sentences: sheet(sentences, ";", ids="first", quoting=csv.QUOTE_ALL),
    "tsv": lambda sentences: sheet(sentences, "\t"),
    "tsv with ids alone": lambda sentences: sheet(sentences, "\t", header=False, ids="all"),
}
FORMATS = WITH_OFFSETS | ON_ONE_LINE | WITH_TAGS
CHOICES = {"conllu": {"tag_column": "NER"}}

SAVINGS = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "no last line end": lambda text: text.removesuffix("\n").encode(),
    "blank lines last": lambda text: f"{text}\n\n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
}
