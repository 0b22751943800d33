"""The preparation of a table, as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from similearn._utils.fitting import all_or_nothing
from similearn._utils.memory import check_memory
from similearn._utils.typing import Array, Items
from similearn._utils.validation import check_count, check_option, is_auto, warn

from .cells import MISSING, Cells, spellings
from .features import encode_category, encode_text, feature_names, fit_column, numbers
from .names import as_frame, find_column, listed, optional_column
from .roles import LEFT_OUT, parse_table, sole_sequence
from .words import encoder_name

_ROLE_OF = {"ignore": "ignored", "numeric": "number", "categorical": "category", "text": "text"}


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a table of numbers, dates, categories and text into features. It can be saved.

    ==========  ============================================================================
    a column    becomes
    ==========  ============================================================================
    number      itself, in its own units; the median where it is missing
    date        days since 1970, likewise
    category    a 0 or 1 for each of its 50 commonest values, for the rest, and for "missing"
    text        tf-idf of up to 20,000 words, or the vector of `encoder`
    id          nothing; nor does a column that is empty, or one word throughout
    ==========  ============================================================================

    Cells may be text, as read from a file. A column that is mostly numbers or dates must be wholly
    so, and one that can be read in two ways is an error. New tables are matched by column name,
    whatever its case, and their other columns are not read. `transform` warns of what it imputes.

    Parameters
    ----------
    ignore, numeric, categorical, text : sequence of column names
        Overrule the guess for these columns.
    sequence : column name, optional
        Give this column alone, as a list of strings, for the string learners. That is also the
        guess where the only usable column holds a distinct word in each row.
    missing, not_missing : sequence of str
        More spellings of a missing value, such as "-999"; and usual ones, such as "NA", to keep.
    decimal : {".", ","}, optional
    dates : {"dmy", "mdy"}, optional
        The notation, if the table itself does not show it.
    n_components : int, "auto" or None, default=None
        Reduce each text column's tf-idf to this many singular directions; "auto" is √n, up to 100.
        With None, a table of text alone stays sparse, and any other gets "auto".
    encoder : str, optional
        The hub name or folder of a sentence-transformers model (the `text` extra). A model file
        holds this name, not the weights.
    verbose : bool, default=False
        Show a progress bar while the encoder works.

    Attributes
    ----------
    roles_ : dict
        For each column: "number", "date", "category", "text" or "sequence"; or, if it is left out,
        "ignored", "id", "empty" or "constant".
    notes_ : list of str
        What was done to the training table, in words.

    Examples
    --------
    >>> table = pd.DataFrame({"id": ["01", "02", "03"], "kg": ["1,5", "n/a", "2,5"]})
    >>> encoder = TableEncoder()
    >>> encoder.fit_transform(table).tolist(), encoder.roles_
    ([[1.5], [2.0], [2.5]], {'id': 'id', 'kg': 'number'})
    """

    def __init__(
        self,
        *,
        ignore: Sequence[Any] = (),
        numeric: Sequence[Any] = (),
        categorical: Sequence[Any] = (),
        text: Sequence[Any] = (),
        sequence: Any = None,
        missing: Sequence[str] = (),
        not_missing: Sequence[str] = (),
        decimal: str | None = None,
        dates: str | None = None,
        n_components: int | str | None = None,
        encoder: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.ignore = ignore
        self.numeric = numeric
        self.categorical = categorical
        self.text = text
        self.sequence = sequence
        self.missing = missing
        self.not_missing = not_missing
        self.decimal = decimal
        self.dates = dates
        self.n_components = n_components
        self.encoder = encoder
        self.verbose = verbose

    def fit(self, X: Items, y: Any = None) -> Self:
        """Decide what each column is, and note its median, categories or words."""
        self.fit_transform(X)
        return self

    @all_or_nothing
    def fit_transform(self, X: Items, y: Any = None) -> Items:
        """`fit`, and the features of X."""
        return self._fit_parsed(*self._parse(X))

    def transform(self, X: Items) -> Items:
        """A dense array; a CSR array of tf-idf alone; or the strings of `sequence`."""
        features, notes = self._encode(self._parse_new(X))
        for note in notes:
            warn(note)
        return features

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Such as "kg", "colour=red" and "review: good"."""
        check_is_fitted(self)
        return np.array([n for item in self.states_.items() for n in feature_names(*item)], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = tags.input_tags.allow_nan = True
        return tags

    @property
    def _missing(self) -> frozenset[str]:
        return spellings(MISSING, self.missing, self.not_missing)

    def _parse(self, X: Items) -> tuple[pd.DataFrame, dict[Any, str]]:
        """The table with its numbers and dates as such, and the roles."""
        for name in (*_ROLE_OF, "missing", "not_missing"):
            if isinstance(value := getattr(self, name), str):
                raise TypeError(f"{name} is a list: pass [{value!r}].")
        check_option(self.decimal, "decimal", (None, ".", ","))
        check_option(self.dates, "dates", (None, "dmy", "mdy"))
        if self.n_components is not None and not is_auto(self.n_components, "n_components"):
            check_count(self.n_components, "n_components")
        frame, given = as_frame(X), dict[Any, str]()
        for parameter, role in _ROLE_OF.items():
            for name in (find_column(name, frame.columns) for name in getattr(self, parameter)):
                if given.setdefault(name, role) != role:
                    raise ValueError(f"The column {name!r} cannot be {given[name]} and {role}.")
        if self.sequence is not None:
            given = dict.fromkeys(frame, "ignored")
            given[find_column(self.sequence, frame.columns)] = "sequence"
        table, roles = self._parse_as(frame, given)
        if (name := sole_sequence(table, roles)) is not None:
            roles[name] = "sequence" if self.encoder is None else "text"
        return table, roles

    def _fit_parsed(self, table: pd.DataFrame, roles: dict[Any, str]) -> Items:
        self.roles_ = roles
        used = {name: role for name, role in self.roles_.items() if role not in LEFT_OUT}
        if not used:
            raise ValueError(" ".join(["No column gives features.", *self._left_out()]))
        if self.encoder is not None and "text" not in used.values():
            raise ValueError("There is no text column for the encoder. Name one with text=.")
        rank = self.n_components or (None if set(used.values()) == {"text"} else "auto")
        self.encoder_ = self.encoder and encoder_name(self.encoder)
        self.states_ = {
            name: fit_column(table[name], role, self._missing, rank, self.encoder_)
            for name, role in used.items()
        }
        self.n_features_in_ = table.shape[1]
        features, notes = self._encode(table)
        self.notes_ = [*self._left_out(), *self._conversions(), *notes]
        return features

    def _parse_new(self, X: Items) -> pd.DataFrame:
        """The columns that give features, under the names that they had in `fit`."""
        check_is_fitted(self)
        frame = as_frame(X)
        if not hasattr(X, "columns") and frame.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {frame.shape[1]} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input."
            )
        if lacking := [n for n in self.states_ if optional_column(n, frame.columns) is None]:
            raise ValueError(
                f"The model needs the columns {listed(lacking)}, and these are {listed(frame)}."
            )
        found = [find_column(name, frame.columns) for name in self.states_]
        return self._parse_as(frame[found].set_axis(list(self.states_), axis=1), self.roles_)[0]

    def _parse_as(self, frame: pd.DataFrame, given: dict[Any, str]) -> tuple[pd.DataFrame, Any]:
        # A file's reader may say how this one file is written.
        decimal, dates = (frame.attrs.get(n) or getattr(self, n) for n in ("decimal", "dates"))
        return parse_table(frame, given, self._missing, decimal, dates)

    def _encode(self, table: pd.DataFrame) -> tuple[Items, list[str]]:
        parts, notes, imputed = [], [], dict[Any, int]()
        if not any("words" in s and "directions" not in s for s in self.states_.values()):
            n_bytes = 16 * len(table) * len(self.get_feature_names_out())
            check_memory(n_bytes, f"The features of {len(table)} rows", "Use fewer rows")
        for name, state in self.states_.items():
            column, role = table[name], self.roles_[name]
            if role == "sequence":
                return Cells(column, {""}).by_row("").tolist(), []
            if role == "category":
                part, note = encode_category(column, state, self._missing)
                notes += [note] * bool(note)
            elif role == "text":
                texts = Cells(column, self._missing).by_row("").tolist()
                part = encode_text(texts, state, self.encoder_, verbose=self.verbose)
                if "words" in state and (n_blank := np.count_nonzero(abs(part).sum(axis=1) == 0)):
                    notes.append(f"{n_blank} rows of {name!r} have none of the model's words.")
            else:
                is_missing = np.isnan(values := numbers(column, role))
                part = np.where(is_missing, state["median"], values)[:, None]
                imputed |= {name: is_missing.sum()} if is_missing.any() else {}
            parts.append(part)
        if imputed:
            n_cells = sum(imputed.values())
            notes.append(
                f"{n_cells} missing values became their column's median: {listed(imputed)}."
            )
        is_sparse = sparse.issparse(parts[0])
        return sparse.hstack(parts, format="csr") if is_sparse else np.hstack(parts), notes

    def _named(self, role: str) -> str:
        return listed((name for name in self.roles_ if self.roles_[name] == role), 20)

    def _left_out(self) -> list[str]:
        reasons = {role: LEFT_OUT[role] for role in LEFT_OUT if role != "ignored"}
        return [
            f"Left out {why}: {self._named(r)}." for r, why in reasons.items() if self._named(r)
        ]

    def _conversions(self) -> list[str]:
        is_reduced = any("directions" in state for state in self.states_.values())
        words = "tf-idf, reduced to its main directions" if is_reduced else "tf-idf"
        fates = {
            "date": "Dates, as days since 1970",
            "category": "Categories, as a 0 or 1 for each value",
            "text": f"Text, as the vectors of {self.encoder_}"
            if self.encoder_
            else f"Text, as {words}",
            "sequence": "Compared as strings",
        }
        return [
            f"{fate}: {self._named(role)}." for role, fate in fates.items() if self._named(role)
        ]
