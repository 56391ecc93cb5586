"""The files that configure TF Serving, and Google's Inference Converter for TPUs."""

import re

from tfmtmd.errors import UserError

MODEL_NAME = "tagger"
MODELS_FILE, BATCHING_FILE = "models.config", "batching.config"

BATCHING = """\
# For --enable_batching --batching_parameters_file. Later exports leave this file as it is.
# An answer is as wide as the most spans of any text in its batch: limit the length of texts.

# A request with more texts than this is refused.
max_batch_size { value: 256 }
batch_timeout_micros { value: 2000 }
max_enqueued_batches { value: 128 }

# Leave these out:
# - enable_large_batch_splitting: the parts of an answer differ in width, and cannot be joined.
# - allowed_batch_sizes: it fills a batch with copies of a text, and the graph pads for itself.
# - pad_variable_length_inputs: it pads `tokens` with their first token, which is then tagged.
#   Without it, requests to a DOMAIN_tokens signature fail if they meet in a batch and differ in
#   length. Pad them all to one length with "", or serve them without batching.
"""

TPU_ALIAS = "tpu_func"
TPU_FILE = "converter_options.txt"
TPU_OPTIONS = f"""\
tpu_functions {{ function_alias: "{TPU_ALIAS}" }}
# By default the converter turns float32 into bfloat16, which is too coarse for the CRF.
disable_default_optimizations: true
"""


def check_name(model_name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", model_name):
        raise UserError(
            f"--model_name={model_name!r} cannot be part of a URL and of a path. Use letters, "
            "digits, _, - and ., and begin with a letter or a digit."
        )


def models(model_name: str, url: str | None = None) -> str:
    """`url` is that of a folder in a bucket, which a server reads where it is."""
    from google.protobuf import text_encoding  # The small install imports this module without it.

    base_path = text_encoding.CEscape(url or f"/models/{model_name}", as_utf8=True)
    return f"""\
# For --model_config_file. Later exports leave this file as it is.
# A server that polls a bucket may see a version before it is whole. Give it
# --load_retry_interval_micros=2000000 --max_num_load_retries=150, or it then waits a minute.
model_config_list {{
  config {{
    name: "{model_name}"
    # Where the server finds this folder.
    base_path: "{base_path}"
    model_platform: "tensorflow"
    # Each version stays loaded for the clients that name it. Others get the highest.
    # Rename version N to N.off to unload it, and so to roll back.
    model_version_policy {{ all {{}} }}
  }}
}}
"""


def names_model(models_config: bytes, model_name: str) -> bool:
    text = models_config.decode(errors="replace")
    return bool(re.search(rf"""\bname\s*:\s*["']{re.escape(model_name)}["']""", text))
