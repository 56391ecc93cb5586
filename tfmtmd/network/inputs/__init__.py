"""The Keras layer of each input in `model.inputs`, which also reads its ids in an export."""

from tfmtmd.network.inputs.base import InputLayer
from tfmtmd.network.inputs.lexicon import LexiconLayer
from tfmtmd.network.inputs.pieces import PiecesLayer
from tfmtmd.network.inputs.spelling import CharactersLayer, WordShapeLayer
from tfmtmd.network.inputs.vectors import BigramsLayer, VectorsLayer

__all__ = ["LAYERS", "InputLayer"]

LAYERS: dict[str, type[InputLayer]] = {
    "embedding": VectorsLayer,
    "bigrams": BigramsLayer,
    "lexicon": LexiconLayer,
    "characters": CharactersLayer,
    "shape": WordShapeLayer,
    "pieces": PiecesLayer,
}
"""By the input's name. A `Table` needs none, unless it is to be exported."""
