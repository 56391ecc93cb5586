"""The inputs of a continued run: its model's own, with what the new text and files add."""

import numpy as np

from tfmtmd.errors import UserError
from tfmtmd.model.stored import StoredModel
from tfmtmd.text.rules import TextRules
from tfmtmd.training.continuing.tables import check_size, grown_alphabet, grown_table
from tfmtmd.training.inputs import Inputs, make_alphabet
from tfmtmd.training.lexicon import make_lexicon
from tfmtmd.training.prepare.alignment import TokenCounts
from tfmtmd.training.pretrained import VectorFile
from tfmtmd.training.settings import Settings


class GrownInputs(Inputs):
    """Needs none of the files that `model` was trained with."""

    def __init__(
        self,
        settings: Settings,
        rules: TextRules,
        census: TokenCounts,
        vectors: VectorFile | None,
        model: StoredModel,
    ) -> None:
        self._model = model
        super().__init__(settings, rules, census, vectors)

    def _prepare(
        self, settings: Settings, rules: TextRules, census: TokenCounts, vectors: VectorFile | None
    ) -> None:
        model, old, limit = self._model, self._model.config, settings.unseen_vectors
        self.shapes |= {"lexicon": old.lexicon, "shapes": old.shapes}
        kept = ("lexicon/", "characters/", "shape/")
        self.arrays |= {name: a for name, a in model.weights.items() if name.startswith(kept)}

        offered = vectors.select(rules, census.units, 1, limit) if vectors else {}
        seen = [key for key, _ in census.units.most_common()]
        table = grown_table(model, "embedding", offered, seen, settings.freeze_embeddings)
        self._add_table("--embeddings" if vectors else None, "embedding", table)
        if old.bigrams:
            offered = {}
            if settings.bigrams:
                check_size(pairs := VectorFile(settings.bigrams), old.bigrams)
                offered = pairs.select(rules, census.bigrams, 2, limit)
            known = {*old.bigrams.vocabulary, *offered}
            seen = [key for key in census.bigrams if key in known]
            table = grown_table(model, "bigrams", offered, seen, settings.freeze_bigrams)
            self._add_table("--bigrams" if settings.bigrams else None, "bigrams", table)
        if settings.lexicon:
            self._check_lexicon(settings, rules)
        if old.alphabet is not None:
            grown = grown_alphabet(model, make_alphabet(census.points, settings.folds))
            self.shapes["alphabet"], self.arrays["characters/embeddings"] = grown

    def _check_lexicon(self, settings: Settings, rules: TextRules) -> None:
        lexicon, trie = make_lexicon(settings.lexicon, rules)
        if lexicon != self._model.config.lexicon or not all(
            np.array_equal(array, self.arrays[f"lexicon/{name}"]) for name, array in trie.items()
        ):
            raise UserError(
                f"--lexicon is not the word list of the model in {settings.init_from}. Leave it "
                "out to keep that one, or train anew without --init_from."
            )
