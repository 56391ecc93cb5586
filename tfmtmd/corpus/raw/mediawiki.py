"""Reads the articles of a MediaWiki dump, such as Wikipedia's or enwik9, as prose.

Real pages are full of markup that is never closed. Each step here is one pass that never searches
the same stretch twice, so such a page costs no more time than another. mwparserfromhell and
wikitextparser take 16 and 9 times as long on Wikipedia, and leave the categories in.
"""

import dataclasses
import logging
import re
from collections.abc import Collection, Iterator

from tfmtmd.corpus.raw import xml_fields
from tfmtmd.corpus.raw.gigaword import unescape

_log = logging.getLogger(__name__)

_PATHS = ("namespaces/namespace", "page/title", "page/ns", "page/redirect", "revision/text")
# Every wiki numbers Media, File and Category alike, whatever it calls them.
_HIDDEN_KEYS = ("-2", "6", "14")
_REDIRECT = re.compile(r"\s*#redirect", re.IGNORECASE)

_NOT_PROSE = (
    "ref|references|math|chem|ce|hiero|score|graph|gallery|imagemap|timeline|mapframe|table|pre|"
    "source|syntaxhighlight|includeonly|templatedata"
)
_ELEMENT = re.compile(rf"<(?:!--|({_NOT_PROSE}|nowiki)(?:[\s/][^<>]*+)?>)", re.IGNORECASE)
_MARKUP_CHARACTER = re.compile(r"[][{}<>|'=*_~!]")
_TEMPLATE = re.compile(r"(\{\{)|\}\}")
_TABLE = re.compile(r"^[ \t:]*+(?:(\{\|).*|\|\})", re.MULTILINE)
_EXTERNAL_LINK = re.compile(r"\[(?:https?:|ftp:)?//[^][\s]*+([^][\n]*+)\]")
_INNERMOST_LINK = re.compile(r"\[\[((?:[^][]++|\[(?!\[)|\](?!\]))*+)\]\]")
_LINK_DEPTH = 3
_HIDDEN_PREFIXES = ("media", "file", "image", "category")
_PICTURE = re.compile(r":.*\.(?:jpe?g|png|gif|svg)\s*$", re.IGNORECASE)
_OTHER_WIKI = re.compile(r"[a-z][a-z-]*+:(?! )")
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in [
        # Of Chinese Wikipedia's spellings, -{zh-cn:软件;zh-tw:軟體}-, the first.
        (r"-\{(?:\w\|)?(?:\s*+zh[\w-]*+:([^{};]*+)[^{}]*+|([^{}]*+))\}-", r"\1\2"),
        (r"(?i)</?(?:br|hr|p|div|li|dd|dt|td|th|blockquote)\b[^<>]*+>", " "),
        (r"</?[a-zA-Z]\w*+(?:\s++[\w-]++\s*+=[^<>]*+)?\s*+/?>", ""),
        (r"https?://\S++", ""),
        # Emphasis, switches such as __TOC__, and brackets that lack their other half.
        (r"''+|__[A-Z]++__|\[\[|\]\]", ""),
        # Parentheses that held only templates.
        (r" \([ ,;]*+\)", ""),
        # Rows of a table that a template opens or closes.
        (r"^[ \t]*+[|!].*", ""),
        (r"^={1,6}+(.*[^=\n])={1,6}+[ \t]*+$", r"\1"),
        (r"^(?:[*#:;]+|-{4,})", ""),
    ]
]


@dataclasses.dataclass
class _Page:
    in_main_namespace: bool
    redirects: bool = False
    text: str = ""

    @property
    def is_article(self) -> bool:
        return self.in_main_namespace and not self.redirects and not _REDIRECT.match(self.text)


def read_articles(blocks: Iterator[str], name: str) -> Iterator[str]:
    """Yields the prose of each article's last revision, a paragraph a line."""
    namespaces: dict[str, str] = {}
    articles = others = 0
    for page in _read_pages(blocks, name, namespaces):
        if page.is_article:
            articles += 1
            hidden = [prefix for prefix, key in namespaces.items() if key in _HIDDEN_KEYS]
            yield to_prose(page.text, hidden)
        else:
            others += 1
    _log.info("%s: read %d articles, left out %d redirects and other pages", name, articles, others)


def _read_pages(blocks: Iterator[str], name: str, namespaces: dict[str, str]) -> Iterator[_Page]:
    """Yields the pages, having filled `namespaces` with the key of each prefix."""
    page = None
    try:
        for tag, attributes, text in xml_fields.read_fields(blocks, name, _PATHS):
            if tag == "namespace" and text:
                namespaces[text] = attributes.get("key", "")
            elif tag == "title":
                if page:
                    yield page
                # Old dumps have no <ns> or <redirect>: the title and the text must tell.
                prefix, colon, _ = text.partition(":")
                page = _Page(in_main_namespace=not (colon and prefix in namespaces))
            elif page and tag == "ns":
                page.in_main_namespace = text.strip() == "0"
            elif page and tag == "redirect":
                page.redirects = True
            elif page and tag == "text":
                page.text = text
    except xml_fields.CutDocumentError:
        _log.warning("%s is cut short, as enwik9 is. It was read as far as it goes.", name)
    if page:
        yield page


def to_prose(text: str, hidden: Collection[str] = ()) -> str:
    """Returns a page's paragraphs, headings and list items, each on a line.

    Args:
        text: The page's wikitext.
        hidden: What the wiki calls files and categories, if not by their English names.
    """
    text = _drop_elements(text)
    text = _drop_nested(text, _TEMPLATE)
    text = _drop_nested(text, _TABLE)
    text = _resolve_links(text, {*_HIDDEN_PREFIXES, *map(str.lower, hidden)})
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = unescape(text)
    return "".join(
        " ".join(line.split()) + "\n" for line in text.split("\n") if any(map(str.isalnum, line))
    )


def _drop_elements(text: str) -> str:
    """Drops comments and elements such as <ref>, and shields what <nowiki> holds."""
    parts, position = [], 0
    never_closed = set()
    while opening := _ELEMENT.search(text, position):
        parts.append(text[position : opening.start()])
        position = opening.end()
        tag = (opening[1] or "").lower()
        if opening[0].endswith("/>") or tag in never_closed:
            continue
        closing = re.compile(rf"(?i)</{tag}\s*+>" if tag else "-->").search(text, position)
        if not closing:
            never_closed.add(tag)
            continue
        if tag == "nowiki":
            literal = text[position : closing.start()]
            parts.append(_MARKUP_CHARACTER.sub(lambda mark: f"&#{ord(mark[0])};", literal))
        position = closing.end()
    return "".join(parts) + text[position:]


def _drop_nested(text: str, brackets: re.Pattern[str]) -> str:
    """Drops each pair of brackets with its content. The pattern's group marks an opening one."""
    parts: list[str] = []
    openings, position = [], 0
    for bracket in brackets.finditer(text):
        parts.append(text[position : bracket.start()])
        position = bracket.end()
        if bracket[1]:
            openings.append(len(parts))
        elif openings:
            del parts[openings.pop() :]
    return "".join(parts) + text[position:]


def _resolve_links(text: str, hidden: Collection[str]) -> str:
    """Puts in place of each link the words that a reader sees in the sentence."""

    def shown(link: re.Match[str]) -> str:
        target, _, label = link[1].partition("|")
        prefix, colon, rest = target.partition(":")
        if colon and prefix:
            is_interwiki = not label and _OTHER_WIKI.match(target)
            if is_interwiki or prefix.strip().lower() in hidden or _PICTURE.match(colon + rest):
                return ""
        return label or target.removeprefix(":")

    # A picture's caption holds links of its own.
    for _ in range(_LINK_DEPTH):
        text = _INNERMOST_LINK.sub(shown, _EXTERNAL_LINK.sub(r"\1", text))
    return text
