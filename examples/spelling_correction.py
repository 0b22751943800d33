"""Correct spelling with an edit distance learned from real mistakes.

With the data folder: strings/misspellings_norvig.tsv.gz, which Peter Norvig gathered from Roger
Mitton's Birkbeck corpora and from Wikipedia.
"""

import gallery
import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit

import similearn as sl
from similearn import plot

options = gallery.arguments(__doc__)
if options.data:
    print("Data: Norvig's misspellings.")
    path = options.data / "strings" / "misspellings_norvig.tsv.gz"
    table = pd.read_csv(path, sep="\t", keep_default_na=False)
    table = table[(table.misspelling + table.correct).str.fullmatch("[a-z]+")]
    typed, meant = table.misspelling.to_numpy(), table.correct.to_numpy()
else:
    print("Data: generated words, typed by someone who confuses letters that sound alike.")
    rng, n_words = np.random.default_rng(0), 1500 if options.small else 10_000
    sounds = dict(zip("bpdtgkszmnvfieou", "pbtdkgzsnmfveiuo", strict=True))
    syllables = [consonant + vowel for consonant in "bpdtgkszmnvflr" for vowel in "aeiou"]
    meant = np.array(["".join(word) for word in rng.choice(syllables, (n_words, 3))])
    typed = np.array(
        ["".join(sounds.get(c, c) if rng.random() < 0.35 else c for c in word) for word in meant]
    )

# Split by the word that was meant, so that the test words are new.
train, test = next(GroupShuffleSplit(test_size=0.2, random_state=0).split(typed, groups=meant))
edit = sl.OncinaSebban().fit(*sl.stack_pairs(typed[train], meant[train]))

dictionary = np.unique(meant)
guesses = {
    name: dictionary[sl.top_k(metric, typed[test], dictionary, k=1)[1][:, 0]]
    for name, metric in (("Levenshtein", sl.metrics.Levenshtein()), ("OncinaSebban", edit))
}
gallery.compare("Words corrected", {name: np.mean(g == meant[test]) for name, g in guesses.items()})

print("One of them, aligned:", edit.align(typed[test[0]], meant[test[0]]), sep="\n")
gallery.save(plot.edit_costs(edit).figure, options.picture)
