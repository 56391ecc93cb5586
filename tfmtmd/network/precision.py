"""Where bfloat16 is faster than float32."""

import llvmlite.binding
import tensorflow as tf

_AMPERE = 8, 0


def has_bfloat16() -> bool:
    """Tells whether the GPUs, or else the CPU, have instructions to multiply in it."""
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        return all(each.get("compute_capability", ()) >= _AMPERE for each in details)
    return llvmlite.binding.get_host_cpu_features().get("avx512bf16", False)
