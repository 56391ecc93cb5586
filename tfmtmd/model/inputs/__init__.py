"""What an encoder reads at each unit. A model has its inputs in the order of `INPUTS`.

Each has its Keras layer in the module of the same name in `network.inputs`.
"""

from tfmtmd.model.inputs.base import Context, Input, Prepared, Table, Weight
from tfmtmd.model.inputs.lexicon import Lexicon
from tfmtmd.model.inputs.pieces import Pieces
from tfmtmd.model.inputs.spelling import Characters, WordShape
from tfmtmd.model.inputs.vectors import Bigrams, Embedding

__all__ = ["INPUTS", "Context", "Input", "Prepared", "Table", "Weight"]

INPUTS: dict[str, type[Input]] = {
    kind.name: kind for kind in (Embedding, Bigrams, Lexicon, Characters, WordShape, Pieces)
}
"""Every input by its name. Code outside the package adds its own here."""
