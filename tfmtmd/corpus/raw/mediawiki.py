"""Reads the articles of a MediaWiki dump, such as Wikipedia's or enwik9."""

import dataclasses
import logging
import re
from collections.abc import Iterator

from tfmtmd.corpus.raw import wikitext, xml_fields

_log = logging.getLogger(__name__)

_PATHS = ("namespaces/namespace", "page/title", "page/ns", "page/redirect", "revision/text")
# Every wiki numbers Media, File and Category alike, whatever it calls them.
_HIDDEN_KEYS = ("-2", "6", "14")
_REDIRECT = re.compile(r"\s*#redirect", re.IGNORECASE)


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
            yield wikitext.to_prose(page.text, hidden)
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
