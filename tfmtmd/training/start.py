"""Starts a run: joins its cluster, reads its data, and claims its folder."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import tensorflow as tf

import tfmtmd
from tfmtmd import collector
from tfmtmd.training.continuing.origin import check_spared
from tfmtmd.training.distribute.cluster import Cluster, joined
from tfmtmd.training.folder import ARITHMETIC_SETTINGS, RunFolder, identity
from tfmtmd.training.prepare import open_corpus
from tfmtmd.training.prepare.plan import Plan, make_plan
from tfmtmd.training.settings import Settings

_log = logging.getLogger(__name__)


class Start(NamedTuple):
    """What a run works with. Only the cluster's chief may touch the folder."""

    plan: Plan
    folder: RunFolder
    cluster: Cluster
    fingerprints: dict[str, str]  # By dataset, a hash of its sentences; by flag, of its files.


@contextlib.contextmanager
def started(
    settings: Settings, model_dir: str | os.PathLike[str], overwrite: bool, tested: bool
) -> Iterator[Start]:
    """Holds the folder for the length of the block. A run that is not `tested` has no test data."""
    folder = RunFolder(model_dir)
    check_spared(settings.init_from, "--model_dir", folder.path, "tensorboard")
    with joined(settings) as cluster, contextlib.ExitStack() as stack:
        if not cluster.is_alone:
            # Workers may share a --data_dir, and TFDS lets only one at a time prepare a corpus.
            cluster.in_turn(lambda: _prepare(settings, tested))
        with cluster.together(), collector.paused():
            plan = make_plan(settings, tested)
            fingerprints = {corpus.spec.name: corpus.fingerprint() for corpus in plan.corpora}
        fingerprints |= plan.inputs.fingerprints
        if plan.origin:
            fingerprints["--init_from"] = plan.origin.fingerprint()
        cluster.check_equal(_shared(plan.settings, fingerprints))

        def claim() -> None:
            stack.enter_context(folder.locked())
            folder.claim(plan.settings, fingerprints, overwrite)

        cluster.on_chief(claim)
        if (count := cluster.strategy.num_replicas_in_sync) > 1:
            _log.info("Each batch is shared among %d replicas.", count)
        yield Start(plan, folder, cluster, fingerprints)


def _prepare(settings: Settings, tested: bool) -> None:
    for spec in settings.dataset:
        open_corpus(spec, settings.manual_dir, settings.data_dir, tested).prepare()


def _shared(settings: Settings, fingerprints: dict[str, str]) -> dict[str, Any]:
    """Returns what must be equal on all workers."""
    return {
        "the version of tfmtmd": tfmtmd.__version__,
        "the number of GPUs": len(tf.config.get_visible_devices("GPU")),
        **identity(settings),
        **{f"--{name}": getattr(settings, name) for name in ARITHMETIC_SETTINGS},
        **{f"the hash of {name}": digest[:16] for name, digest in fingerprints.items()},
    }
