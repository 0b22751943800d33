"""Retrieve documents on the same subject as a query.

With the data folder: text/webkb.npz, the university web pages of Craven et al. (1998).
"""

import gallery
import matplotlib.pyplot as plt
import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import train_test_split

import similearn as sl

options = gallery.arguments(__doc__)
if options.data:
    print("Data: WebKB.")
    path = options.data / "text" / "webkb.npz"
    counts, subjects = sparse.load_npz(path), np.load(path)["y"]
else:
    print("Data: generated texts of 60 words on four subjects, from a vocabulary of 2,000.")
    rng = np.random.default_rng(0)
    usage = rng.lognormal(0, 0.8, (4, 2000)) / (np.arange(2000) + 50)
    subjects = rng.integers(4, size=600 if options.small else 3000)
    counts = sparse.csr_array(rng.multinomial(60, (usage.T / usage.sum(axis=1)).T[subjects]))

counts, asked, y, y_asked = train_test_split(counts, subjects, random_state=0)
tfidf = TfidfTransformer(sublinear_tf=True).fit(counts)
documents, queries = tfidf.transform(counts), tfidf.transform(asked)

# Both learners keep the rows sparse. The first has a closed form; the second is trained.
models = {
    "tf-idf cosine": sl.metrics.Cosine(),
    "CentroidCosine": sl.CentroidCosine().fit(documents, y),
    "S2Net": sl.S2Net(n_components=20, random_state=0).fit(documents, y),
}
hits = {
    name: y[sl.top_k(model, queries, documents, k=50)[1]] == y_asked[:, None]
    for name, model in models.items()
}
gallery.compare("Precision of the top 10", {name: h[:, :10].mean() for name, h in hits.items()})

figure, ax = plt.subplots()
depths = np.arange(1, 51)
for name, found in hits.items():
    ax.plot(depths, found.mean(axis=0).cumsum() / depths, label=name)
ax.set(xlabel="documents retrieved", ylabel="precision")
ax.legend()
gallery.save(figure, options.picture)
