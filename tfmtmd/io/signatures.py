"""Tells by their first bytes the files that are not text, so that a refusal can name them."""

import os
import re
from collections.abc import Collection
from typing import NamedTuple

from tfmtmd.errors import UserError

HEAD_BYTES = 512
COMPRESSIONS = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
}


class _Kind(NamedTuple):
    signature: bytes
    what: str
    cure: str = "Unpack it first: only plain, gzip, bzip2 and xz files are read."


_AS_TEXT = "Save it as CSV UTF-8, or as plain text."
_KINDS = {
    "xlsx": _Kind(
        rb"PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/)",
        "an office document, such as .xlsx or .docx",
        _AS_TEXT,
    ),
    "office": _Kind(
        rb"\xd0\xcf\x11\xe0|PK\x03\x04.{26}mimetype",
        "an office document, such as .xls or .ods",
        _AS_TEXT,
    ),
    "parquet": _Kind(rb"PAR1[\x00-\x1f]", "a Parquet file", _AS_TEXT),
    "arrow": _Kind(rb"ARROW1\x00|\xff{4}", "an Arrow file", "Write it with to_parquet()."),
    "spacy": _Kind(rb"x\x9c", "zlib data, such as a .spacy file", "Write its text to a file."),
    "pickle": _Kind(rb"\x80[\x02-\x05]", "a pickle, which is never run", "Write it as JSON."),
    "pdf": _Kind(rb"%PDF-\d", "a PDF", "Extract its text first."),
    "sqlite": _Kind(rb"SQLite format 3\x00", "a database", "Export it from the tool that made it."),
    "zip": _Kind(rb"PK(\x03\x04|\x05\x06)", "a zip archive"),
    "tar": _Kind(rb".{257}ustar(\x00|  \x00)", "a tar archive"),
    "7z": _Kind(rb"7z\xbc\xaf\x27\x1c", "a 7z archive"),
    "rar": _Kind(rb"Rar!\x1a\x07", "a RAR archive"),
    "zstd": _Kind(rb"\x28\xb5\x2f\xfd", "compressed with zstd"),
    "lz4": _Kind(rb"\x04\x22\x4d\x18", "compressed with lz4"),
    "compress": _Kind(rb"\x1f\x9d", "compressed as .Z"),
    "twice": _Kind(b"|".join(COMPRESSIONS.values()), "compressed twice"),
}


def kind_of(head: bytes) -> str:
    """Names the binary format that starts so, such as "xlsx" or "parquet"; "" for none."""
    return next((name for name, k in _KINDS.items() if re.match(k.signature, head, re.DOTALL)), "")


def check(head: bytes, path: str | os.PathLike[str], readable: Collection[str] = ()) -> None:
    """Refuses a binary file, unless its kind is `readable`."""
    if (name := kind_of(head)) and name not in readable:
        raise UserError(f"{path} is {_KINDS[name].what}. {_KINDS[name].cure}")
