"""The errors that a user, rather than a change to this code, must cure."""

import contextlib
import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

T = TypeVar("T")

_FLAG = re.compile(r"""(?<![\w'"/-])--([a-z]\w+)(?:=(\S*?)(?=[.,;:)]*(?:\s|$)))?""")
_PHRASES = {
    "--encoding=NAME, or encoding=NAME in a --dataset": "encoding=NAME",
    "Run tag with --task or, if the file is in a --dataset, name one there with": "Name one with",
    "take it back with --tpu=": "leave it out",
    "give them in --dataset": "name the numbers",
    " in --dataset": "",
    "--dataset": "Dataset",
    "--overwrite": "overwrite=True",
}


class UserError(ValueError):
    """Bad input. The message says where it is, what is wrong and what to do."""


class ServerError(UserError):
    """A request to TF Serving failed. The message quotes the server, or else gRPC.

    Attributes:
        status: The name of the gRPC status code, such as "UNAVAILABLE".
    """

    def __init__(self, message: str, status: str = "UNKNOWN") -> None:
        super().__init__(message)
        self.status = status


def unknown(kind: str, name: object, known: Iterable[str]) -> UserError:
    """Builds the error for a name outside `known`, with the nearest one as a suggestion."""
    choices = list(known)
    near = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return UserError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def for_python(message: str) -> str:
    """Rewrites the flags in a message as keyword arguments."""

    def keyword(found: re.Match[str]) -> str:
        name, value = found.groups()
        if value in ("true", "false"):
            return f"{name}={value.title()}"
        is_bare = value and (value.isupper() or re.fullmatch(r"[\d.e-]+", value))
        return f"{name}={value if is_bare else repr(value)}" if value else f"`{name}`"

    for phrase, plain in _PHRASES.items():
        message = re.sub(rf"{phrase}(?!=)", plain, message)
    return _FLAG.sub(keyword, message)


@contextlib.contextmanager
def raised_for_python() -> Iterator[None]:
    """Lets a `UserError` through in those words, and without the library's frames."""
    try:
        yield
    except UserError as error:
        raise UserError(for_python(str(error))) from None


def check_several(texts: object) -> None:
    """Refuses the `texts` of a caller if iterating would give something other than texts."""
    if isinstance(texts, str | bytes):
        raise TypeError("`texts` must be a list of strings; to tag one, pass `[text]`.")
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):  # These would give their keys.
        cure = "`values()`" if isinstance(texts, Mapping) else "column of texts"
        raise TypeError(
            f"`texts` must be a list of strings, not a whole {type(texts).__name__}. "
            f"Pass its {cure}."
        )


def list_texts(texts: Iterable[T], *types: type) -> list[T]:
    """Checks that the `texts` of a caller are several, each of one of these types."""
    check_several(texts)
    listed = list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, types):
            wanted = " or ".join(kind.__name__ for kind in types)
            raise TypeError(f"`texts[{index}]` must be a {wanted}; received {type(text).__name__}.")
    return listed
