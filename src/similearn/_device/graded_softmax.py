"""QueryAdapter's scans and losses. The documents stay on the device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from similearn._utils.typing import Array

from .tensors import blocks, to_device, to_host

_ABSENT = -1e30


class DeviceScorer:
    """Does what `optim.graded_softmax.Scorer` does, for dense rows and one thread."""

    def __init__(self, device: Any) -> None:
        self._device = device
        self._held: list[tuple[Array, Any]] = []

    def scan(self, block: Any, parts: Sequence[tuple[Array, Array]], k: int) -> tuple[Array, Array]:
        sides = [(to_device(left, self._device), self._resident(right)) for left, right in parts]
        owners, documents = block.owners, block.judgements.documents
        tops, rows, log_sums = [], [], []
        for chunk in blocks(len(parts[0][1]), len(parts[0][0]), self._device):
            scores: Any = sum(left @ right[chunk].T for left, right in sides)
            here = (documents >= chunk.start) & (documents < chunk.stop)
            scores[self._places(owners[here], documents[here] - chunk.start)] = _ABSENT
            top = scores.topk(min(k, scores.shape[1]))
            tops.append(top.values)
            rows.append(torch.where(top.values > _ABSENT, top.indices + chunk.start, -1))
            log_sums.append(scores.logsumexp(dim=1))
        best = torch.cat(rows, dim=1).gather(1, torch.cat(tops, dim=1).topk(k).indices)
        return to_host(best), to_host(torch.stack(log_sums).double().logsumexp(dim=0))

    def pulls(
        self, block: Any, left: Array, right: Array, fixed: Array | None = None, *,
        both: bool = False,
    ) -> tuple[float, Array, Array | None]:  # fmt: skip
        queries, pool = to_device(left, self._device), self._resident(right)
        if not isinstance(block.pool, slice):
            pool = pool[to_device(block.pool, self._device)]
        scores = queries @ pool.T
        if fixed is not None:
            scores += to_device(fixed, self._device)
        with torch.enable_grad():
            loss = self._loss(block, scores.requires_grad_())
            (slopes,) = torch.autograd.grad(loss, scores)
        return loss.item(), to_host(slopes @ pool), to_host(slopes.T @ queries) if both else None

    def _loss(self, block: Any, scores: Any) -> Any:
        """Σₚ wₚ log(1 + Σⱼ exp(sⱼ - sₚ)), over all the block's queries."""
        _, _, grades, weights = block.judgements
        relevant, shifts = grades > 0, torch.zeros_like(scores)
        if block.n_sampled:
            shifts[:, -block.n_sampled :] = to_device(block.log_counts, self._device)
        logs = np.log(weights, out=np.full(len(weights), _ABSENT), where=~relevant & (weights > 0))
        shifts[self._places(block.owners, block.columns)] = to_device(logs, self._device).to(scores)
        ungraded = (scores + shifts).logsumexp(dim=1, keepdim=True)

        # A row for each query, with its relevant documents by rising grade.
        owners, grades = block.owners[relevant], grades[relevant]
        ranks = np.arange(len(owners)) - np.searchsorted(owners, owners)
        is_first = np.r_[True, np.diff(grades) != 0] | (ranks == 0)
        n_below = ranks[is_first][np.cumsum(is_first) - 1]
        own = scores[self._places(owners, block.columns[relevant])].double()
        table = own.new_zeros(len(scores), int(ranks.max()) + 1)
        table = table.index_put(self._places(owners, ranks), own)
        lower = torch.cat([ungraded.double(), table], dim=1).logcumsumexp(dim=1)
        losses = functional.softplus(lower[self._places(owners, n_below)] - own, threshold=40)
        return losses @ to_device(weights[relevant], self._device, np.float64)

    def _places(self, rows: Array, columns: Array) -> tuple[Any, Any]:
        return to_device(rows, self._device, np.int64), to_device(columns, self._device, np.int64)

    def _resident(self, documents: Array) -> Any:
        """The last two arrays are kept: the documents, and their image under a low rank."""
        others = [held for held in self._held if held[0] is not documents]
        own = [held for held in self._held if held[0] is documents]
        self._held = [*(own or [(documents, to_device(documents, self._device))]), *others[:1]]
        return self._held[0][1]
