"""Makes the `tf.distribute` strategy that `--distribute` names."""

import functools
import logging
import os

import tensorflow as tf

from tfmtmd.errors import UserError
from tfmtmd.training.distribute.job import Job
from tfmtmd.training.settings import HardwareSettings

_log = logging.getLogger(__name__)

_PREAMBLE = ("Graph execution error", "Detected at node")


def distribution(settings: HardwareSettings) -> str:
    """Resolves `--distribute`, which is needed before any data is read."""
    if settings.distribute != "auto":
        return settings.distribute
    several = settings.engine != "kernels" and len(tf.config.get_visible_devices("GPU")) > 1
    return "mirrored" if several else "one"


def make_strategy(settings: HardwareSettings, job: Job) -> tf.distribute.Strategy:
    """Only `multi_worker` and `tpu` use the network. Both must come before any TensorFlow op."""
    if settings.distribute == "auto" and os.environ.get("TF_CONFIG"):
        _log.warning(
            "TF_CONFIG is set, but this process trains alone. Add --distribute=multi_worker to "
            "join the others."
        )
    match distribution(settings):
        case "mirrored":
            return _mirrored()
        case "multi_worker":
            return _multi_worker(job)
        case "tpu":
            return tpu_strategy(settings.tpu or "local")
    return tf.distribute.get_strategy()


def _mirrored() -> tf.distribute.Strategy:
    # Given no devices, the strategy would take them from TF_CONFIG.
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) == 1:
        _log.warning("--distribute=mirrored finds one device only: %s.", devices[0].name)
    return _mirrored_on(*(device.name for device in devices))


@functools.cache  # A second one would number its collectives as the first did, and clash with it.
def _mirrored_on(*devices: str) -> tf.distribute.Strategy:
    return tf.distribute.MirroredStrategy(devices)


@functools.cache  # A process can start its server once only, and never stop it.
def _multi_worker(job: Job) -> tf.distribute.Strategy:
    address = job.addresses[job.rank]
    _log.info("Waiting at %s for the job's %d worker(s) to start.", address, len(job.addresses))
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError as error:
        raise UserError(
            "--distribute=multi_worker cannot start once TensorFlow has run an op. Train first, "
            "or in a process of its own."
        ) from error
    except tf.errors.OpError as error:
        raise UserError(
            f"The worker at {address} could not join the others: {summary(error)}. Check that "
            "its port is free, and that all workers run and reach the addresses in TF_CONFIG."
        ) from error


@functools.cache  # Initialising a TPU again would erase the models that are on it.
def tpu_strategy(name: str) -> tf.distribute.Strategy:
    try:
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu=name)
        tf.config.experimental_connect_to_cluster(resolver)
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return tf.distribute.TPUStrategy(resolver)
    except (tf.errors.OpError, ImportError, OSError, RuntimeError, ValueError) as error:
        raise UserError(
            f"Cannot use the TPU {name!r}: {summary(error)}. Check --tpu, and that this is a "
            "TensorFlow built for TPUs."
        ) from error


def summary(error: Exception) -> str:
    """Returns the line of a TensorFlow error that says what happened."""
    lines = str(getattr(error, "message", error)).strip().splitlines() or [type(error).__name__]
    # An error inside a graph starts with the stack that made the node, and that is indented.
    told = (line for line in lines if line[:1].strip() and not line.startswith(_PREAMBLE))
    return next(told, lines[0]).rstrip(".:")
