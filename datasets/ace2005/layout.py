"""Finds the documents of ACE 2005 in the LDC's archive, or in the folder that it unpacks to."""

import collections
import logging
import re
from collections.abc import Sequence
from importlib.resources.abc import Traversable

from tfmtmd.errors import UserError

from .. import sources
from . import ace_files

_log = logging.getLogger(__name__)

ARCHIVE = "ace_2005_td_v7_LDC2006T06.tgz"
UNPACKED = ("ace_2005_td_v7", "ace_2005_td_v7_LDC2006T06", "LDC2006T06")
SIZES = {"bn": 226, "bc": 60, "cts": 39, "nw": 106, "un": 49, "wl": 119}
"""How many documents the LDC distributes of each genre."""

# The folders beside timex2norm hold the same documents at earlier stages of annotation.
_FOLDER = "English/{}/timex2norm"
_SUFFIXES = (".sgm", ".apf.xml")

_Files = dict[str, sources.Member]  # A document's, by suffix.


def read_genres(
    source: Traversable, genres: Sequence[str]
) -> dict[str, dict[str, ace_files.Document]]:
    """Returns each genre's documents by id, sorted."""
    folder = _FOLDER.format(f"(?P<genre>{'|'.join(genres)})")
    pattern = rf"{folder}/(?P<id>[^/]+)(?P<suffix>{'|'.join(map(re.escape, _SUFFIXES))})"
    found: dict[str, dict[str, _Files]] = {genre: collections.defaultdict(dict) for genre in genres}
    for member in sources.read_members(source, pattern):
        if path := re.search(f"{pattern}$", member.path):
            first = found[path["genre"]][path["id"]].setdefault(path["suffix"], member)
            if first is not member:
                raise UserError(f"{first.name} is also at {member.name}. Keep one copy.")
    for genre, documents in found.items():
        _check_size(source, genre, len(documents))
    return {
        genre: {id: _read(id, documents[id]) for id in sorted(documents)}
        for genre, documents in found.items()
    }


def _check_size(source: Traversable, genre: str, size: int) -> None:
    if not size:
        raise UserError(
            f"{source} has no .sgm or .apf.xml files in data/{_FOLDER.format(genre)}. "
            "Replace it with the corpus as the LDC distributes it."
        )
    if size != SIZES[genre]:
        _log.warning(
            "%s has %d document(s) of %s, not the LDC's %d, which changes the splits.",
            source,
            size,
            genre,
            SIZES[genre],
        )


def _read(id: str, files: _Files) -> ace_files.Document:
    for suffix in _SUFFIXES:
        if suffix not in files:
            (other,) = files.values()
            raise UserError(f"{other.name} has no {id}{suffix} beside it. {ace_files.RESTORE}")
    sgm, apf = (files[suffix] for suffix in _SUFFIXES)
    return ace_files.read_document(sgm.text(), sgm.name, apf.text(), apf.name)
