"""The substitution scores from which an alignment is learned."""

from dataclasses import replace
from typing import Any

import numpy as np

from similearn.metrics import SmithWaterman
from similearn.metrics.strings.affine import AffineAlignment
from similearn.metrics.strings.alphabet import Alphabet
from similearn.metrics.strings.operations import EditTable, Operations
from similearn.metrics.strings.scores import as_score_table

from ._base import StringPairs

_AMINO_ACIDS = frozenset("ACDEFGHIKLMNPQRSTVWYX")


def start_of(init: Any, data: StringPairs) -> SmithWaterman:
    if isinstance(init, AffineAlignment):
        return SmithWaterman(init._table, gap_open=init.gap_open, gap_extend=init.gap_extend)
    if isinstance(init, str) and init == "auto":
        init = "BLOSUM62" if _are_proteins(data) else "identity"
    plain = SmithWaterman()
    if isinstance(init, str) and init == "identity":
        return plain
    try:
        return SmithWaterman(as_score_table(init, "init", plain.match, plain.mismatch))
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{error} init can also be 'auto', 'identity', or an alignment metric such as a fitted "
            "learner's metric_."
        ) from None


def _are_proteins(data: StringPairs) -> bool:
    """DNA has too few of the letters, and text in capitals too many B, O and U."""
    is_acid = np.array([False, *(symbol in _AMINO_ACIDS for symbol in data.alphabet.symbols)])
    codes = data.strings[np.unique(data.pairs.indices)].codes
    return bool(is_acid.sum() >= 15 and is_acid[codes].mean() >= 0.98)


def widened(data: StringPairs, table: EditTable) -> tuple[StringPairs, Operations]:
    """The data and its operations, over an alphabet that also has all that `table` lists."""
    listed = table.operations
    alphabet = Alphabet(dict.fromkeys([*listed.symbols, *data.alphabet.symbols]))
    data = replace(data, alphabet=alphabet, strings=alphabet.encode(data.items))
    operations = data.operations()
    if operations.substitutions is not None:
        codes = np.c_[listed.query, listed.reference][listed.is_substitution & (listed.query > 0)]
        codes = np.vstack([operations.substitutions, codes, codes[:, ::-1]])
        operations = Operations(alphabet.symbols, codes)
    return data, operations
