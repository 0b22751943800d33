"""Tag images from their neighbours' tags.

With the data folder: multilabel/scene.npz, the landscapes of Boutell, Luo, Shen and Brown (2004).
"""

import gallery
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import average_precision_score
from sklearn.model_selection import train_test_split

import similearn as sl

options = gallery.arguments(__doc__)
if options.data:
    print("Data: the scene photographs.")
    with np.load(options.data / "multilabel" / "scene.npz") as file:
        X, X_new, Y, Y_new = (file[key] for key in ("X_train", "X_test", "Y_train", "Y_test"))
        names = file["tags"]
else:
    print("Data: generated pictures of three of scikit-learn's digits, tagged by the first two.")
    digits, labels = load_digits(return_X_y=True)
    drawn = np.random.default_rng(0).integers(len(digits), size=(500 if options.small else 2000, 3))
    tags = np.eye(10, dtype=int)[labels[drawn[:, :2]]].max(axis=1)
    pictures = np.c_[digits[drawn[:, :2]].max(axis=1), digits[drawn[:, 2]]]
    X, X_new, Y, Y_new = train_test_split(pictures, tags, random_state=0)
    names = np.arange(10).astype(str)

# Y has a column of 0 and 1 for each tag. Without learning, every near neighbour has one vote.
votes = sl.NeighborsRegressor(n_neighbors=30).fit(X, Y).predict(X_new)

# TagProp learns a distance, and lets the votes fade with it.
tagprop = sl.TagProp(scale=None).fit(X, Y)
chances = tagprop.predict_proba(X_new)

results = {"30 Euclidean neighbours": votes, "TagProp": chances}
precisions = {k: average_precision_score(Y_new, v, average=None) for k, v in results.items()}
gallery.compare("Mean average precision of the tags", {k: v.mean() for k, v in precisions.items()})
print("The first new image gets:", *names[tagprop.predict(X_new[:1])[0] == 1])

figure, ax = plt.subplots()
for offset, (name, values) in zip((-0.2, 0.2), precisions.items(), strict=True):
    ax.bar(np.arange(len(names)) + offset, values, width=0.4, label=name)
ax.set_xticks(range(len(names)), names)
ax.set_ylabel("average precision")
ax.legend(loc="lower right")
gallery.save(figure, options.picture)
