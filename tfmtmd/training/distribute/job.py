"""Reads `TF_CONFIG`, which tells each of several machines its place in a job. No TensorFlow."""

import json
import os
import re
from typing import Any, NamedTuple

from tfmtmd.errors import UserError

_ROLES = ("chief", "worker")
_ADDRESS = re.compile(r"\S+:(\d+)")
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


class Job(NamedTuple):
    """The processes that train one model: their addresses, the chief's first, and which this is."""

    addresses: tuple[str, ...] = ("",)
    rank: int = 0

    @property
    def is_chief(self) -> bool:
        return self.rank == 0


def job_of(distribute: str) -> Job:
    """Returns this process's job under a `--distribute`. Only `multi_worker` has others in it."""
    if distribute != "multi_worker":
        return Job()
    try:
        return _parse(os.environ.get("TF_CONFIG"))
    except ValueError as error:
        raise UserError(
            f"--distribute=multi_worker reads TF_CONFIG, which {error}. Set it on each machine, "
            f"with an index of its own, as in {_EXAMPLE}."
        ) from None


def _parse(text: str | None) -> Job:
    if not text:
        raise ValueError("is not set")
    try:
        config = json.loads(text)
    except ValueError as error:
        raise ValueError(f"is not JSON ({error})") from None
    match config:
        case {"cluster": dict(cluster), "task": {"type": str(role), "index": int(index)}}:
            addresses = _addresses(cluster)
        case _:
            raise ValueError("lacks a cluster, or a task with a type and a numeric index")
    if not 0 <= index < len(cluster.get(role, ())):
        raise ValueError(f"makes this {role} {index}, but its cluster has no such task")
    return Job(addresses, addresses.index(cluster[role][index]))


def _addresses(cluster: dict[str, Any]) -> tuple[str, ...]:
    for role, listed in cluster.items():
        if role not in _ROLES:
            raise ValueError(f"has the role {role!r}, where only a chief and workers are used")
        if not isinstance(listed, list) or not listed:
            raise ValueError(f"has no list of addresses for {role!r}")
    if len(cluster.get("chief", ())) > 1:
        raise ValueError("has more than one chief")
    addresses = tuple(address for role in _ROLES for address in cluster.get(role, ()))
    for address in addresses:
        found = _ADDRESS.fullmatch(str(address))
        if not found or not 0 < int(found[1]) < 2**16:
            raise ValueError(f"has {address!r} in place of HOST:PORT")
        if addresses.count(address) > 1:
            raise ValueError(f"lists {address} twice")
    return addresses
