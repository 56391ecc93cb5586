"""The errors that a user, rather than a change to this code, must cure."""

import difflib
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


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


def list_texts(texts: Iterable[T], *types: type) -> list[T]:
    """Checks that the `texts` of a caller are several, each of one of these types."""
    if isinstance(texts, str | bytes):
        raise TypeError("`texts` must be a list of strings; to tag one, pass `[text]`.")
    listed = list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, types):
            wanted = " or ".join(kind.__name__ for kind in types)
            raise TypeError(f"`texts[{index}]` must be a {wanted}; received {type(text).__name__}.")
    return listed
