"""Find proteins that are related though their sequences differ, by learning substitution scores.

With the data folder: proteins/scop40.fasta.gz, the domains of SCOP 1.75 (Murzin et al.) under 40 %
identity (ASTRAL, Brenner et al.).
"""

import gzip

import gallery
import numpy as np
import pandas as pd

import similearn as sl
from similearn import plot

options = gallery.arguments(__doc__)
if options.data:
    print("Data: SCOP40, one domain from each family.")
    with gzip.open(options.data / "proteins" / "scop40.fasta.gz", "rt") as file:
        records = [record.split() for record in file.read().split(">")[1:]]
    table = pd.DataFrame([(r[1], "".join(r[2:])) for r in records], columns=["family", "sequence"])
    table = table.drop_duplicates("family")
    table["superfamily"] = table.family.str.rsplit(".", n=1).str[0]
    table = table[table.duplicated("superfamily", keep=False)].groupby("superfamily").head(8)
    sequences, superfamilies = table.sequence.to_numpy(), table.superfamily.factorize()[0]
else:
    print("Data: generated proteins, whose residues mutate within groups that BLOSUM62 ignores.")
    rng, n_ancestors = np.random.default_rng(0), 16 if options.small else 60
    groups = rng.permutation(list("ACDEFGHIKLMNPQRSTVWY")).reshape(5, 4)
    superfamilies = np.arange(n_ancestors).repeat(5)
    kinds = rng.integers(5, size=(n_ancestors, 40))[superfamilies]
    kinds = np.where(rng.random(kinds.shape) < 0.25, rng.integers(5, size=kinds.shape), kinds)
    residues = groups[kinds, rng.integers(4, size=kinds.shape)]
    sequences = np.array(["".join(row[rng.random(40) > 0.05]) for row in residues])

# Whole superfamilies are held out. Two proteins of one superfamily are remote homologues.
is_known = superfamilies % 2 == 0
# alpha holds the scores near BLOSUM62, which suits real proteins and not the generated ones.
saigo = sl.SaigoAlignment(alpha="auto" if options.data else 0.05, random_state=0)
saigo.fit(sequences[is_known], superfamilies[is_known])

new = sequences[~is_known]
pairs = sl.sample_pairs(superfamilies[~is_known], 4000, random_state=0)
blosum = sl.metrics.SmithWaterman("BLOSUM62")
auc = sl.evaluation.pair_auc
gallery.compare(
    "Area under the ROC curve, on new superfamilies",
    {"Smith-Waterman, BLOSUM62": auc(blosum, new, pairs), "SaigoAlignment": auc(saigo, new, pairs)},
)
gallery.save(plot.scores(saigo, new, pairs)[0].figure, options.picture)
