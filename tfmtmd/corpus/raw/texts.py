"""Streams unlabelled text from a file, a pipe or a folder, whatever its format."""

import itertools
import logging
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from tfmtmd.corpus.raw import gigaword, mediawiki, pubmed
from tfmtmd.errors import UserError
from tfmtmd.io import compression, decoding

_log = logging.getLogger(__name__)

BLOCK_CHARACTERS = 1 << 20
# A format is known by its first tag. Its reader turns a file's blocks and name into lines of prose.
_READERS: dict[str, Callable[[Iterator[str], str], Iterator[str]]] = {
    "mediawiki": mediawiki.read_articles,
    "PubmedArticleSet": pubmed.read_abstracts,
    "PubmedBookArticleSet": pubmed.read_abstracts,
    "MedlineCitationSet": pubmed.read_abstracts,
}
_FIRST_TAG = re.compile(
    r"""
    \s*+ (?P<prolog> (?: <\?.*?\?> | <!--.*?--> | <!DOCTYPE [^[>]*+ (?:\[.*?\])? \s*+ > | \s )*+ )
    < (?P<tag> [^\W\d][\w:.-]*+ )
    (?P<structure> \s++ [\w:.-]++ \s*+ = | > [ \t]*+ [<\n] )?
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def list_files(path: str | os.PathLike[str]) -> list[Path]:
    """Returns the file, or the files below the folder in sorted order, hidden ones left out."""
    path = Path(os.path.expanduser(path))
    try:
        path.stat()
        files = list(_walk(path, frozenset())) if path.is_dir() else [path]
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if not files:
        raise UserError(f"{path} holds no files. Name a text file or a folder of them.")
    return files


def read_text(
    path: str | os.PathLike[str],
    encoding: str | None = None,
    progress: compression.Progress | None = None,
) -> Iterator[str]:
    """Yields the text of a file or folder in blocks of at most `BLOCK_CHARACTERS`.

    A block may end anywhere, even inside a word. Lines end in LF alone, and so does each file
    that has any text.

    Args:
        path: Plain text, a MediaWiki dump, PubMed XML or Gigaword SGML, compressed or not, or a
            folder of such.
        encoding: For files without a byte order mark. UTF-8 by default.
        progress: Called with the number of bytes on disk that each read consumes.
    """
    for file in list_files(path):
        blocks = decoding.decode(compression.read_chunks(file, progress), str(file), encoding)
        block = ""
        for block in _regroup(_prose(blocks, str(file))):
            yield block
        if not block:
            _log.warning("%s holds no text.", file)
        elif not block.endswith("\n"):
            yield "\n"


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Follows links, except those back to a folder above."""
    if folder.resolve() in above:
        return
    entries = sorted(folder.iterdir())
    visible = [entry for entry in entries if not entry.name.startswith(".")]
    if hidden := len(entries) - len(visible):
        _log.info("%s: hidden files and folders left out: %d", folder, hidden)
    for entry in visible:
        if entry.is_dir():
            yield from _walk(entry, above | {folder.resolve()})
        else:
            yield entry


def _prose(blocks: Iterator[str], name: str) -> Iterator[str]:
    head = next(blocks, "")
    blocks = itertools.chain([head], blocks)
    first = _FIRST_TAG.match(head)
    if first and first["tag"] in _READERS:
        return _READERS[first["tag"]](blocks, name)
    # Many formats start with <DOC>, so its attributes must tell.
    if first and gigaword.START.match(head, first.end("prolog")):
        return gigaword.read_stories(blocks, name)
    # Plain text may well start with a token such as <unk> or <s>.
    if first and (first["prolog"] or (first["structure"] and "</" in head and first["tag"] != "s")):
        raise UserError(
            f"{name} is markup that starts with <{first['tag']}>, and only MediaWiki dumps, "
            "PubMed XML and Gigaword are read directly. Extract its text into a plain file first."
        )
    return blocks


def _regroup(pieces: Iterator[str]) -> Iterator[str]:
    """Joins short pieces and cuts long ones, so that a block is worth a call and fits in memory."""
    held: list[str] = []
    size = 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size >= BLOCK_CHARACTERS // 2:
            text, held, size = "".join(held), [], 0
            for start in range(0, len(text), BLOCK_CHARACTERS):
                yield text[start : start + BLOCK_CHARACTERS]
    if size:
        yield "".join(held)
