"""Imported only by the processes of `jobs`, and ahead of them by the server that forks them.

Forking is sound because an import starts neither TensorFlow's runtime and threads nor CUDA. So
nothing at this module's top level may run an op or look for devices.
"""

import gc
import logging
import signal
import threading

import tqdm

from tfmtmd import collector
from tfmtmd.io import startup

# Ctrl-C reaches the whole process group. The search answers it, and ends its child itself.
signal.signal(signal.SIGINT, signal.SIG_IGN)

with startup.stderr_held(), collector.paused():
    import tensorflow as tf

    from tfmtmd.training.prepare import builders  # noqa: F401

    # Or the collector of each forked process would touch, and so copy, all the memory they share.
    gc.freeze()

tf.get_logger().setLevel(logging.ERROR)
logging.getLogger("absl").setLevel(logging.ERROR)
# Its own lock is a named semaphore, which a process that is killed would leave behind.
tqdm.tqdm.set_lock(threading.RLock())


def find_devices() -> None:
    """Lets TensorFlow look for devices, without the messages that it prints the first time."""
    with startup.stderr_held():
        tf.config.list_physical_devices()
