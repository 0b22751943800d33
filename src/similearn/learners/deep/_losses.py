"""The squared distances of a batch, on tensors. Only their methods are used, not PyTorch itself."""

from typing import Any


def all_squares(embedding: Any) -> Any:
    """‖eᵢ - eⱼ‖² for every two rows."""
    centred = embedding - embedding.mean(0).detach()
    lengths = centred.square().sum(1)
    return (lengths[:, None] + lengths - 2 * centred @ centred.T).clamp(min=0)


def weighted_pairs(embedding: Any, batch: Any) -> tuple[Any, Any, Any]:
    """The squared distances of a `Batch`'s pairs, whether each is similar, and its share.

    From labels that is every pair of rows, and the two signs have half each.
    """
    if batch.codes is None:
        squares = (embedding[batch.tuples[:, 0]] - embedding[batch.tuples[:, 1]]).square().sum(1)
        return squares, batch.similar, batch.weights.to(squares.dtype) / len(squares)
    similar = batch.codes[:, None] == batch.codes
    near, far = similar.to(embedding.dtype).fill_diagonal_(0), (~similar).to(embedding.dtype)
    shares = near / (2 * near.sum().clamp(min=1)) + far / (2 * far.sum().clamp(min=1))
    return all_squares(embedding), similar, shares
