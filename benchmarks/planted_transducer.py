"""The book's figure 7.2: how near each model comes to a planted transducer.

Tables have the query's symbols as rows and the reference's as columns, with the gap first.
"""

import numpy as np

import similearn as sl

from .tables import print_header, print_row

LETTERS, SIZES = "abcd", (60, 250, 1000, 4000, 16_000)
#: How often the references have each letter. The first is the target's own.
MARGINALS = (0.1, 0.2, 0.3, 0.4), (0.4, 0.3, 0.2, 0.1), (0.55, 0.15, 0.15, 0.15)


def joint_target() -> np.ndarray:
    noise = np.random.default_rng(0).dirichlet(np.full(5, 3), 4).T
    rewriting = 0.6 * np.eye(5)[:, 1:] + 0.4 * noise
    return np.c_[[0.15, 0.01, 0.02, 0.01, 0.01], 0.8 * rewriting * MARGINALS[0]]


def conditional(counts: np.ndarray) -> np.ndarray:
    """Oncina and Sebban's table, from counts or from a joint table."""
    go_on = 1 - counts[1:, 0].sum() / counts.sum()
    table = go_on * counts / counts.sum(axis=0)
    table[:, 0], table[0, 0] = counts[:, 0] / counts.sum(), go_on
    return table


def corrupt(table: np.ndarray, letters: str, reference: str, rng: np.random.Generator) -> str:
    """A query drawn from a conditional table."""
    symbols, sums, query = ["", *letters], np.cumsum(table / table.sum(axis=0), axis=0), []
    for column in [*map(symbols.index, reference), 0]:
        while added := np.searchsorted(sums[:, 0], rng.random()):
            query.append(symbols[added])
        if column:
            query.append(symbols[np.searchsorted(sums[:, column], rng.random())])
    return "".join(query)


def distances(n_pairs: int, marginal: tuple, seed: int = 0) -> tuple[float, float]:
    """The total variation from its target of the joint table, and of a mean conditional column."""
    rng, joint = np.random.default_rng(seed), joint_target()
    target = conditional(joint)
    lengths = rng.geometric(joint[0, 0] / (1 - joint[1:, 0].sum()), n_pairs) - 1
    references = ["".join(rng.choice(list(LETTERS), length, p=marginal)) for length in lengths]
    data = sl.stack_pairs([corrupt(target, LETTERS, text, rng) for text in references], references)
    first, second = (
        np.exp(-cls(alpha=0, tol=1e-7, max_iter=2000).fit(*data).cost_table().to_numpy())
        for cls in (sl.RistadYianilos, sl.OncinaSebban)
    )
    return abs(first - joint).sum() / 2, abs(second - target).sum(axis=0).mean() / 2


def report(repeats: int) -> None:
    columns = (f"{size:,} pairs" for size in SIZES)
    print_header("Distance from a planted transducer", "model", "letters", *columns, n_text=2)
    runs = [[[distances(n, own, s) for s in range(repeats)] for n in SIZES] for own in MARGINALS]
    for name, table in zip(("RistadYianilos", "OncinaSebban"), np.mean(runs, 2).T, strict=True):
        for marginal, row in zip(MARGINALS, table.T, strict=True):
            print_row(f"`{name}`", ", ".join(map(str, marginal)), *(f"{d:.3f}" for d in row))
