"""The Levenshtein script, written plainly."""

from collections import Counter


def plain_script(x, y):
    """Pairs of symbols, with "" for the gap. From the end: diagonal, then deletion, insertion."""
    table = [list(range(len(y) + 1))]
    for i, u in enumerate(x, 1):
        above, row = table[-1], [i]
        for j, v in enumerate(y, 1):
            row.append(min(above[j - 1] + (u != v), above[j] + 1, row[-1] + 1))
        table.append(row)
    i, j, edits = len(x), len(y), []
    while i or j:
        if i and j and table[i][j] == table[i - 1][j - 1] + (x[i - 1] != y[j - 1]):
            edits.append((x[i := i - 1], y[j := j - 1]))
        elif i and table[i][j] == table[i - 1][j] + 1:
            edits.append((x[i := i - 1], ""))
        else:
            edits.append(("", y[j := j - 1]))
    return edits[::-1]


def script_counts(x, y, symmetric=False):
    if not symmetric:
        return Counter(plain_script(x, y))
    return {edit: n / 2 for edit, n in Counter(plain_script(x, y) + plain_script(y, x)).items()}
