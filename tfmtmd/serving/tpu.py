"""What Google's Inference Converter needs of an export."""

from collections.abc import Iterator

import tensorflow as tf

from tfmtmd.serving.saved_graph import SavedGraph

ALIAS = "tpu_func"
OPTIONS_FILE = "converter_options.txt"
OPTIONS = f"""\
tpu_functions {{ function_alias: "{ALIAS}" }}
# By default the converter turns float32 into bfloat16, which is too coarse for the CRF.
disable_default_optimizations: true
"""

_FOREIGN_TYPES = {dtype.as_datatype_enum: dtype.name for dtype in (tf.string, tf.float64)}
_ARGUMENT_TYPES = {dtype.as_datatype_enum for dtype in (tf.int32, tf.resource)}


def tpu_faults(graph: SavedGraph) -> Iterator[str]:
    """Describes what would keep the functions under the alias off a TPU."""
    aliases = graph.meta_graph.meta_info_def.function_aliases
    names = [name for name in aliases if aliases[name] == ALIAS and name in graph.functions]
    if not names:
        yield f"no function has the alias {ALIAS}"
    for name in names:
        function = graph.functions[name]
        shapes = function.attr["_input_shapes"].list.shape
        for argument, shape in zip(function.signature.input_arg, shapes, strict=True):
            is_fixed = tf.TensorShape(shape).is_fully_defined()
            if argument.type not in _ARGUMENT_TYPES or not is_fixed:
                yield f"the core's {argument.name} is neither weights nor int32 of a fixed shape"
        for node in graph.nodes_under(function):
            types = {each for attr in node.attr.values() for each in (attr.type, *attr.list.type)}
            for foreign in types & _FOREIGN_TYPES.keys():
                yield f"the core's {node.op} works on {_FOREIGN_TYPES[foreign]}"
