"""recordlinkage's side of `matching`, in its own environment: python matching_peer.py INPUT.json"""

import json
import sys
import warnings

import numpy as np
import pandas as pd
import recordlinkage
from recordlinkage.preprocessing import clean

METHODS = "jarowinkler", "levenshtein", "qgram", "cosine"
CLASSIFIERS = {
    "logistic": recordlinkage.LogisticRegressionClassifier,
    "SVM": recordlinkage.SVMClassifier,
}


def comparisons(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Of every two distinct values, so that none is repeated; and each row's value, or -1."""
    codes, distinct = pd.factorize(clean(column).replace("", None))
    values = pd.DataFrame({"value": distinct})
    compare = recordlinkage.Compare().exact("value", "value")
    for method in METHODS:
        compare.string("value", "value", method=method)
    found = compare.compute(recordlinkage.Index().full().index(values, values), values, values)
    return found.to_numpy(np.float32).reshape(len(values), len(values), -1), codes


def features(fields: list, pairs: np.ndarray, missing_value: float) -> pd.DataFrame:
    parts = []
    for table, codes in fields:
        left, right = codes[pairs.T]
        is_missing = ((left < 0) | (right < 0))[:, None]
        parts.append(np.where(is_missing, missing_value, table[left, right]))
    return pd.DataFrame(np.hstack(parts), pd.MultiIndex.from_arrays(pairs.T))


def main() -> None:
    with open(sys.argv[1]) as file:
        job = json.load(file)
    fields = [comparisons(pd.Series(values)) for values in job["fields"]]
    entities, sides, results = np.array(job["entities"]), np.array(job["sides"]), {}

    def pairs_in(rows: list[int]) -> np.ndarray:
        pairs = np.array(rows)[np.column_stack(np.triu_indices(len(rows), 1))]
        return pairs[np.not_equal(*sides[pairs.T])] if sides.any() else pairs

    for split in job["splits"]:
        train, test = map(pairs_in, split)
        for missing_value in (0.0, 0.5):
            known, new = (features(fields, pairs, missing_value) for pairs in (train, test))
            for name, cls in CLASSIFIERS.items():
                classifier = cls()
                classifier.fit(known, known.index[np.equal(*entities[train.T])])
                found = [list(map(int, pair)) for pair in classifier.predict(new)]
                results.setdefault(f"{name}, missing as {missing_value:g}", []).append(found)
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
