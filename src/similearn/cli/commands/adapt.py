"""`similearn adapt`."""

from typing import Annotated, Any

import numpy as np
from sklearn.base import clone

from similearn._utils.items import count
from similearn._utils.typing import Items
from similearn.cli.dataset import naming
from similearn.cli.files import id_column, read
from similearn.cli.learners import with_settings
from similearn.cli.listings import Ids, read_pairs
from similearn.cli.messages import note
from similearn.cli.model import save_model
from similearn.cli.options import (
    Encoder,
    Json,
    ModelOutput,
    Names,
    Reading,
    Seed,
    Settings,
    file_argument,
    option,
)
from similearn.cli.results import check_output, print_json, print_table, say
from similearn.cli.sides import plain_items, text_columns, texts
from similearn.constraints import Pairs, TwoSided
from similearn.constraints.identities import identities
from similearn.evaluation._rankings import places_of, rankings
from similearn.learners.similarity.query_adapter import QueryAdapter
from similearn.metrics import Cosine, LinearKernel
from similearn.tables import TableEncoder
from similearn.tables.names import find_column

_RELEVANT = "A query's id and a document's to a row, and perhaps a grade."
_ID = "The rows' names. Repeat it if the documents' column has another name."
_MEASURES = "nDCG@10", "recall@1", "recall@10"
_MOST_TESTS = 5000


def run(
    queries: Annotated[str, file_argument("Texts, or their vectors.")],
    documents: Annotated[str, file_argument("Texts, or their vectors.")],
    relevant: Annotated[str, option("Supervision", "FILE", _RELEVANT, "--relevant")],
    output: ModelOutput,
    *,
    encoder: Encoder = None,
    id: Annotated[Names, option("Columns", "COLUMN", _ID, "--id")] = None,
    text: Annotated[
        Names, option("Columns", "COLUMN", "A column of text. Several are joined.")
    ] = None,
    holdout: Annotated[
        float, option("Learning", "SHARE", "Of the queries, to test on.", min=0.01, max=0.9)
    ] = 0.2,
    settings: Settings = None,
    seed: Seed = 0,
    reading: Reading,
    as_json: Json = False,
) -> None:
    """Learn a matrix for the queries of a search, which leaves the documents' index as it is.

    It prints the scores of held-out queries before and after, and saves a QueryAdapter that is
    fitted on all the queries. Without `--encoder`, texts become tf-idf.
    """
    check_output(output, queries, documents, relevant)
    adapter = with_settings(QueryAdapter(verbose=True), settings)
    tables = [read(address, reading) for address in (queries, documents)]
    sides = [Ids(t, id_column(t, id[-side] if id else None)) for side, t in enumerate(tables)]
    y = read_pairs(relevant, reading, sides, graded=True)
    X, source = _vectors(sides, text, encoder)
    train, test = _split(X, y, holdout, seed)
    held = X[test], y[test]
    scores = {"after": _scores(clone(adapter).fit(X[train], y[train]), *held)}
    if X.queries.shape[1] == X.references.shape[1]:
        scores |= {"before": _scores(LinearKernel(), *held), "cosine": _scores(Cosine(), *held)}
    save_model(None, adapter.fit(X, y), source, output)
    n_held, results = len(scores["after"]), _results(scores)
    if as_json:
        summary = {"output": str(output), "n_held_out": n_held}
        print_json(summary | {"kept_identity": adapter.kept_identity_, "results": results})
        return
    say(f"{n_held} held-out queries among {count(X.references)} documents (± one standard error)")
    print_table(("measure", "before, %", "after, %", "gain"), map(_row, results.items()))
    say(f"{output}: a QueryAdapter, fitted on all the queries.")


def _vectors(sides: list[Ids], text: list[str] | None, name: str | None) -> tuple[TwoSided, Any]:
    """And what the model must know to read such files again."""
    columns, items, encoder = [], [], None
    for given in text or ():
        find_column(given, list(dict.fromkeys([*sides[0].table.frame, *sides[1].table.frame])))
    for table, id_name in sides:
        with naming(table):
            columns.append(found := text_columns(table, id_name, text))
            items.append(
                texts(table, found) if found else plain_items(table, id_name, strings=False)
            )
    written = [side for side, found in enumerate(columns) if found]
    if name is not None and not written:
        raise ValueError("Both files hold vectors, so there is nothing for --encoder to read.")
    if name is None and len(written) == 1:
        raise ValueError("One file holds text and the other vectors. Name their --encoder.")
    if written:
        if name is None:
            note(
                "The texts become tf-idf. A sentence encoder, by --encoder, is usually far better."
            )
        encoder = TableEncoder(text=[0], encoder=name, verbose=True)
        # tf-idf drops a word of one row, but a document's own words are worth learning.
        again = items[1] if name is None else []
        vectors = encoder.fit_transform([one for side in written for one in items[side]] + again)
        encoder.set_params(verbose=False)
        for side in written:
            items[side], vectors = vectors[: len(items[side])], vectors[len(items[side]) :]
    described = [{"id": ids.column, "text": own} for ids, own in zip(sides, columns, strict=True)]
    return TwoSided(*items), {"sides": described, "text_encoder": encoder}


def _split(X: TwoSided, y: Pairs, share: float, seed: int) -> tuple[Any, Any]:
    """Rows to fit on and to test on. Both have every document, and equal queries stay together."""
    asked = np.unique(y.indices[y.similar, 0])
    groups = identities(X.queries)
    distinct = np.random.default_rng(seed).permutation(np.unique(groups[asked]))
    if len(distinct) < 2:
        raise ValueError("At least two different queries need a relevant document.")
    n_held = int(np.clip(round(share * len(distinct)), 1, min(len(distinct) - 1, _MOST_TESTS)))
    is_held = np.isin(groups, distinct[:n_held])
    return tuple(np.r_[np.flatnonzero(own), X.reference_rows] for own in (~is_held, is_held))


def _scores(model: Any, X: Items, y: Pairs) -> Any:
    """A row for each query, and a column for each of `_MEASURES`."""
    found = map(places_of, rankings(model, X, y, gains="grades"))
    return np.array([[p.ndcg(10), *(p.chance_in_top(k).mean() for k in (1, 10))] for p in found])


def _results(scores: dict[str, Any]) -> dict[str, dict[str, float | None]]:
    """Before is the better of the inner product and the cosine, which are equal on embeddings."""
    after, plain = (
        scores["after"],
        [scores[name] for name in ("before", "cosine") if name in scores],
    )
    before = max(plain, key=lambda own: own[:, 0].mean(), default=after * np.nan)
    spreads = np.std(after - before, axis=0) / np.sqrt(max(len(after) - 1, 1))
    columns = zip(_MEASURES, before.mean(axis=0), after.mean(axis=0), spreads, strict=True)
    return {name: {"before": b, "after": a, "standard_error": e} for name, b, a, e in columns}


def _row(entry: tuple[str, Any]) -> tuple[str, ...]:
    before, after, spread = (100 * value for value in entry[1].values())
    if np.isnan(before):
        return entry[0], "", f"{after:.2f}", ""
    return entry[0], f"{before:.2f}", f"{after:.2f}", f"{after - before:+.2f} ± {spread:.2f}"
