"""Link the records of two tables that describe the same things.

With the data folder: strings/restaurants.tsv.gz, Sheila Tejada's listings from Fodor's and Zagat's.
"""

import gallery
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, precision_recall_curve

import similearn as sl

options = gallery.arguments(__doc__)
if options.data:
    print("Data: the restaurant guides, without their telephone numbers.")
    table = pd.read_csv(options.data / "strings" / "restaurants.tsv.gz", sep="\t")
    fields, is_ours = ["name", "addr", "city", "type"], table.source == table.source[0]
else:
    print("Data: generated customers. The second table has typing errors and other notes.")
    rng, n_people = np.random.default_rng(0), 150 if options.small else 1000

    def words(count: int, length: int) -> np.ndarray:
        return np.array(["".join(w) for w in rng.choice(list("aeioubdklmnrst"), (count, length))])

    def mistyped(word: str) -> str:
        return "".join(letter for letter in word if rng.random() > 0.15)

    people = pd.DataFrame({"name": words(n_people, 9), "town": rng.choice(words(9, 7), n_people)})
    table = pd.concat([people, people.map(mistyped)]).rename_axis("label").reset_index()
    table["note"] = rng.choice(words(20, 30), len(table))
    fields, is_ours = ["name", "town", "note"], table.index < n_people


def sides(part: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    return part[is_ours[part.index]], part[~is_ours[part.index]]


# Split by entity, and learn from half of them. The label says which entity a record is.
# A low threshold keeps the doubtful links too, for the curve.
is_known = table.label.factorize()[0] % 2 == 0
ours, theirs = sides(table[is_known])
matcher = sl.RecordMatcher(threshold=0.01).fit(
    sl.TwoSided(ours[fields], theirs[fields]), np.r_[ours.label, theirs.label]
)

ours, theirs = sides(table[~is_known])
links = matcher.match(ours[fields], theirs[fields])
chances = np.zeros((len(ours), len(theirs)))
chances[links.left, links.right] = links.probability

# Without learning: the edit distance between whole records, over their length.
texts = [side[fields].fillna("").agg(" ".join, axis=1) for side in (ours, theirs)]
lengths = np.maximum.outer(*(text.str.len().to_numpy() for text in texts))
scores = {
    "Levenshtein on the whole record": -sl.metrics.Levenshtein().pairwise(*texts) / lengths,
    "RecordMatcher": chances,
}
same = np.equal.outer(ours.label.to_numpy(), theirs.label.to_numpy()).ravel()
gallery.compare(
    "Average precision of the links",
    {name: average_precision_score(same, values.ravel()) for name, values in scores.items()},
)

figure, ax = plt.subplots()
for name, values in scores.items():
    precision, recall, _ = precision_recall_curve(same, values.ravel())
    ax.step(recall, precision, where="post", label=name)
ax.set(xlabel="recall", ylabel="precision")
ax.legend()
gallery.save(figure, options.picture)
