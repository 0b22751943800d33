"""Adapt a search over sentence embeddings, and leave its index as it is.

With the data folder: embeddings/banking77_minilm.npz, the BANKING77 questions of Casanueva et al.
(2020), embedded by all-MiniLM-L6-v2. The documents are the names of its 77 intents.
"""

import gallery
import matplotlib.pyplot as plt
import numpy as np
from sklearn.preprocessing import normalize

import similearn as sl

options = gallery.arguments(__doc__)
if options.data:
    print("Data: BANKING77.")
    with np.load(options.data / "embeddings" / "banking77_minilm.npz") as file:
        documents, queries, new = (
            file[key].astype(np.float32) for key in ("documents", "X_train", "X_test")
        )
        answers, new_answers = file["y_train"], file["y_test"]
else:
    print("Data: generated embeddings, in which questions are a distorted view of their answers.")
    rng, n_known = np.random.default_rng(0), 600 if options.small else 4000
    documents = normalize(rng.normal(size=(100, 48)))
    wanted = rng.integers(100, size=n_known + 500)
    asked = documents[wanted] @ (np.eye(48) + rng.normal(0, 0.35, (48, 48)))
    queries, new = np.split(normalize(asked + rng.normal(0, 0.25, asked.shape)), [n_known])
    answers, new_answers = np.split(wanted, [n_known])

# Every document is a candidate for every query. A pair says which one was right.
X = sl.TwoSided(queries, documents)
relevant = sl.Pairs(np.c_[X.query_rows, X.reference_rows[answers]], n_samples=len(X))
adapter = sl.QueryAdapter().fit(X, relevant)

# Only the queries change, so any inner-product index of the documents still serves.
index = sl.NeighborSearch(sl.metrics.LinearKernel()).fit(documents)
found = {
    name: index.kneighbors(vectors, n_neighbors=10)[1] == new_answers[:, None]
    for name, vectors in (("cosine", new), ("QueryAdapter", adapter.transform_queries(new)))
}
gallery.compare("The first result is right", {name: f[:, 0].mean() for name, f in found.items()})

figure, ax = plt.subplots()
for name, hits in found.items():
    ax.plot(range(1, 11), hits.mean(axis=0).cumsum(), marker="o", label=name)
ax.set(xlabel="results shown", ylabel="share of queries answered")
ax.legend()
gallery.save(figure, options.picture)
