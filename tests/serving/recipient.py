"""Calls a SavedModel as TF Serving would: by the v1 loader, and without tfmtmd.

Reads `[[signature, inputs], ...]` as JSON on stdin, where bytes that are not UTF-8 stand as
surrogate escapes. Prints the signatures, the ops and the answers as JSON.
"""

import json
import sys

for name in ("tfmtmd", "tfmtmd_datasets", "tensorflow_addons"):
    sys.modules[name] = None

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402

encode = np.frompyfunc(lambda text: text.encode("utf-8", "surrogateescape"), 1, 1)

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    meta = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1])
    answers = []
    for name, inputs in json.load(sys.stdin):
        signature = meta.signature_def[name]
        feed = {signature.inputs[k].name: encode(np.array(v, object)) for k, v in inputs.items()}
        outputs = session.run({key: out.name for key, out in signature.outputs.items()}, feed)
        answers.append(
            {
                k: {"dtype": str(v.dtype), "shape": v.shape, "rows": v.tolist()}
                for k, v in outputs.items()
            }
        )

functions = meta.graph_def.library.function
nodes = [*meta.graph_def.node, *(node for function in functions for node in function.node_def)]
report = {
    "signatures": sorted(name for name in meta.signature_def if not name.startswith("__")),
    "ops": sorted({node.op for node in nodes}),
    "must_compile": any(n.attr["_XlaMustCompile"].b for n in [*nodes, *functions]),
    "answers": answers,
}
print(json.dumps(report, default=bytes.decode, allow_nan=False))
