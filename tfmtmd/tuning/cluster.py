"""Shares a search between a chief, which holds the oracle, and workers, which train.

They talk through keras-tuner's own servicer and client. Its `start_server` is not used: that waits
for ever for a worker that has died, sleeps 20 seconds at a time, and shares a port that is in use.
"""

import concurrent.futures
import contextlib
import dataclasses
import logging
import os
import time
from collections.abc import Callable, Iterator

import grpc
from keras_tuner.src import protos
from keras_tuner.src.distribute import oracle_chief, oracle_client

from tfmtmd.errors import UserError
from tfmtmd.tuning.oracles import SearchOracle
from tfmtmd.tuning.trials import number_of

_log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
TIMEOUT_SECONDS = 600
_VARIABLES = ("KERASTUNER_ORACLE_IP", "KERASTUNER_ORACLE_PORT", "KERASTUNER_TUNER_ID")
_CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.max_reconnect_backoff_ms", 2000)]


@dataclasses.dataclass(frozen=True)
class Node:
    """A process of a shared search: the chief's `address`, and its own `name`."""

    address: str
    name: str

    @classmethod
    def from_environment(cls) -> "Node | None":
        """Returns what keras-tuner's variables describe; None if there are none."""
        host, port, name = found = [os.environ.get(variable, "") for variable in _VARIABLES]
        if not any(found):
            return None
        if not all(found):
            raise UserError(
                f"{_VARIABLES[found.index('')]} is not set. A shared search needs all of "
                f"{', '.join(_VARIABLES)}; any other, none."
            )
        if not (port.isdecimal() and 0 < int(port) < 2**16):
            raise UserError(f"{_VARIABLES[1]} must be from 1 to 65535; received {port}.")
        return cls(f"[{host.strip('[]')}]:{port}" if ":" in host else f"{host}:{port}", name)

    @property
    def is_chief(self) -> bool:
        return "chief" in self.name


def serve(oracle: SearchOracle, address: str, publish: Callable[[], None]) -> None:
    """Hands out trials until the search is over and all workers have left."""

    def poll() -> bool:
        workers = oracle.folder.workers()
        for name in set(oracle.ongoing_trials) - workers:
            number = number_of(oracle.release(name).trial_id)
            _log.warning("%s is gone. The next free worker continues trial %d.", name, number)
        publish()
        return bool(workers) or not oracle.is_over

    # One thread does all that touches the oracle.
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        server = grpc.server(thread, options=[("grpc.so_reuseport", 0)])
        servicer = oracle_chief.OracleServicer(oracle)
        protos.get_service_grpc().add_OracleServicer_to_server(servicer, server)
        try:
            server.add_insecure_port(address)
        except RuntimeError:
            raise UserError(
                f"Cannot listen on {address}. {_VARIABLES[0]} must be an address of this machine, "
                f"and {_VARIABLES[1]} a free port."
            ) from None
        server.start()
        _log.info("Waiting for workers on %s.", address)
        try:
            while thread.submit(poll).result():
                time.sleep(POLL_SECONDS)
        finally:
            server.stop(grace=None).wait()


class _Client(oracle_client.OracleClient):
    """keras-tuner's client on a given channel, which takes no proxy and reconnects soon."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.stub = protos.get_service_grpc().OracleStub(channel)
        self.should_report = True


@contextlib.contextmanager
def connected(address: str) -> Iterator[oracle_client.OracleClient]:
    """Gives the chief's oracle once it answers. Each call waits for a chief that is restarting."""
    oracle_client.TIMEOUT = TIMEOUT_SECONDS  # In place of an hour; it takes no argument.
    _log.info("Waiting for the chief on %s.", address)
    try:
        with grpc.insecure_channel(address, _CHANNEL_OPTIONS) as channel:
            client = _Client(channel)
            client.get_space()
            yield client
    except grpc.RpcError as error:
        is_silent = error.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        what = f"has not answered for {TIMEOUT_SECONDS} seconds" if is_silent else "has failed"
        raise UserError(
            f"The chief on {address} {what} ({error.details()}). Start it, and this worker again: "
            "no finished epoch is lost."
        ) from None
