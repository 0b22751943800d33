"""A user's own PyTorch module as a map."""

from typing import Any

import numpy as np

from similearn._utils.memory import slices
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_vectors

from .maps import FeatureMap
from .matrices import to_dense

_BATCH = 256


class TorchMap(FeatureMap):
    """Rows through `module`, in batches of items of the given `shape`, on its device.

    The module should be in evaluation mode. It is code, so a model file cannot hold it.
    """

    def __init__(self, module: Any, shape: Any) -> None:
        self.module, self.shape = module, tuple(map(int, shape))
        self.n_outputs = self.transform(np.zeros((1, np.prod(self.shape)))).shape[1]

    def transform(self, items: Items) -> Array:
        import torch

        X, width = check_vectors(items, allow_empty=True), np.prod(self.shape)
        if X.shape[1] != width:
            raise ValueError(f"The items have {X.shape[1]} features; the module expects {width}.")
        like, parts = next(self.module.parameters()), []
        with torch.no_grad():
            for rows in slices(X.shape[0], _BATCH):
                batch = torch.tensor(to_dense(X[rows]), dtype=like.dtype, device=like.device)
                parts.append(self.module(batch.reshape(-1, *self.shape)).double().cpu().numpy())
        return np.concatenate(parts) if parts else np.zeros((0, self.n_outputs))
