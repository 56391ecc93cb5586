"""The same tagger in PyTorch with pytorch-crf, with a tfmtmd model's weights."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torchcrf
from torch.nn.utils import rnn

from tfmtmd.model.config import Route
from tfmtmd.network.model import TaggerModel
from tfmtmd.training.prepare.batches import Batch

_ILLEGAL = -1e4
_BATCH_SIZE = 64

Found = tuple[int, int, str, str]
"""A span's start, end, label and text."""


class TorchTagger(torch.nn.Module):
    """A character model with no further inputs.

    Args:
        model: Gives the sizes and the weights.
        route: The task and the domain.
        packed: Pack the sequences. Without that the backward direction reads the padding, which is
            a little wrong, but oneDNN can run it.
    """

    def __init__(self, model: TaggerModel, route: Route, packed: bool) -> None:
        super().__init__()
        config, arrays = model.config, model.to_stored().weights
        tagset, crf = config.heads[route.head], model.crf(route.head)
        self._packed, self.tags = packed, tagset.names
        self._ids = {
            key: index for index, key in enumerate(vars(config.inputs[0])["vocabulary"], 1)
        }
        self._folds = dict(config.rules.folds)

        table = model.encoder.input_layers[0](np.arange(len(self._ids) + 1)[:, None]).numpy()
        self.embedding = torch.nn.Embedding(*table.shape)
        self.embedding_dropout = torch.nn.Dropout(config.embedding_dropout)
        self.lstm = torch.nn.LSTM(table.shape[1], config.encoder.hidden_dim, bidirectional=True)
        self.state_dropout = torch.nn.Dropout(config.state_dropout)
        self.linear = torch.nn.Linear(2 * config.encoder.hidden_dim, crf.num_tags)
        self.crf = torchcrf.CRF(crf.num_tags)

        weights = {
            "embedding.weight": table,
            "linear.weight": model.emission(*route).numpy().T,
            "linear.bias": crf.bias.numpy(),
            "crf.transitions": np.where(crf.legal_transitions, crf.transitions, _ILLEGAL),
            "crf.start_transitions": np.where(crf.legal_starts, crf.starts, _ILLEGAL),
            "crf.end_transitions": np.where(crf.legal_ends, crf.ends, _ILLEGAL),
        }
        for side, suffix in (("forward", "l0"), ("backward", "l0_reverse")):
            weights[f"lstm.weight_ih_{suffix}"] = arrays[f"bilstm/{side}_kernel"].T
            weights[f"lstm.weight_hh_{suffix}"] = arrays[f"bilstm/{side}_recurrent"].T
            weights[f"lstm.bias_ih_{suffix}"] = arrays[f"bilstm/{side}_bias"]
            weights[f"lstm.bias_hh_{suffix}"] = np.zeros(4 * config.encoder.hidden_dim)
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        self._optimizer = torch.optim.Adam(self.parameters(), 0.004, fused=True)

    def forward(self, ids: torch.Tensor, lengths: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Returns the states and the mask for time-major ids."""
        embedded = self.embedding_dropout(self.embedding(ids))
        if self._packed:
            packed = rnn.pack_padded_sequence(embedded, lengths, enforce_sorted=False)
            states = rnn.pad_packed_sequence(self.lstm(packed)[0])[0]
        else:
            states = self.lstm(embedded)[0]
        return self.state_dropout(states), torch.arange(len(ids))[:, None] < lengths

    def learn(self, batch: Batch) -> float:
        """Takes a step on a batch that has no empty rows or columns."""
        self.train()
        ids, tags = (torch.tensor(x.T).long() for x in (batch.ids[:, :, 0], batch.target.labels))
        states, mask = self(ids, torch.tensor(batch.lengths))
        loss = -self.crf(self.linear(states), tags, mask, reduction="mean")
        self._optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters(), 5.0)
        self._optimizer.step()
        return loss.item()

    @torch.inference_mode()
    def tag(self, texts: Sequence[str], others: Sequence["TorchTagger"] = ()) -> list[list[Found]]:
        """Returns each text's spans, from batches of like length.

        The CRFs of `others` read the same states, so that more tasks take one pass of the BiLSTM.
        """
        self.eval()
        found: list[list[Found]] = [[] for _ in texts]
        order = sorted((i for i, text in enumerate(texts) if text), key=lambda i: len(texts[i]))
        for first in range(0, len(order), _BATCH_SIZE):
            chosen = order[first : first + _BATCH_SIZE]
            rows = [
                torch.tensor([self._ids.get(char, 0) for char in texts[i].translate(self._folds)])
                for i in chosen
            ]
            states, mask = self(rnn.pad_sequence(rows), torch.tensor(list(map(len, rows))))
            for head in (self, *others):
                for index, path in zip(
                    chosen, head.crf.decode(head.linear(states), mask), strict=True
                ):
                    found[index] += _spans(texts[index], path, head.tags)
        return found


def _spans(text: str, path: Sequence[int], names: Sequence[str]) -> Iterator[Found]:
    start = 0
    for end, tag in enumerate(path, 1):
        name = names[tag]
        if name[0] in "ES":
            yield start, end, name[2:], text[start:end]
        if name[0] in "ESO":
            start = end
