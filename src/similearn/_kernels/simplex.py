"""The projection of many short rows on the simplex."""

from similearn._utils.typing import Array

from .compiler import kernel


@kernel
def project_rows(rows: Array, out: Array) -> None:
    """Michelot's method: raise the level until the entries above it exceed it by 1 in all."""
    width = rows.shape[1]
    for r in range(len(rows)):
        top = rows[r, 0]
        for k in range(width):
            top = max(top, rows[r, k])
        level = -1.0  # Below the top, which keeps the digits of entries that are all large.
        for _ in range(width):
            total, n_above = 0.0, 0
            for k in range(width):
                is_above = rows[r, k] - top > level
                total += (rows[r, k] - top) * is_above
                n_above += is_above
            if (total - 1) / n_above <= level:
                break
            level = (total - 1) / n_above
        for k in range(width):
            out[r, k] = max(rows[r, k] - top - level, 0.0)
