"""One timing of an edit peer, in its own environment: `edit_peer.py LIBRARY INPUT.json`.

It prints the seconds of the work alone, and the values if it scores.
"""

import json
import sys
import time

import numpy as np


def maxwell(task: dict) -> tuple[float, list]:
    from maxwell.sed import ParamDict, StochasticEditDistance

    letters = set("".join(task["typed"] + task["meant"]))
    model = StochasticEditDistance.build_sed(letters, letters)
    began, counts = time.perf_counter(), ParamDict.from_params(model.params)
    for pair in zip(task["typed"], task["meant"], strict=True):  # Its `em`, less the progress bar.
        model.e_step(*pair, counts)
    model.m_step(counts)
    model.params.update_params(counts)
    return time.perf_counter() - began, []


def weighted_levenshtein(task: dict) -> tuple[float, list]:
    from weighted_levenshtein import lev

    table = np.ones((128, 128))
    for u, v, cost in task["costs"]:
        table[ord(u or "\0"), ord(v or "\0")] = cost
    insert, delete = table[0].copy(), table[:, 0].copy()
    queries, words = ([text.encode() for text in task[side]] for side in ("queries", "words"))
    began = time.perf_counter()
    values = [[lev(query, word, insert, delete, table) for word in words] for query in queries]
    return time.perf_counter() - began, values


def ocr_stringdist(task: dict) -> tuple[float, list]:
    from ocr_stringdist import WeightedLevenshtein

    model = WeightedLevenshtein(
        {(u, v): cost for u, v, cost in task["costs"] if u and v and u != v},
        {v: cost for u, v, cost in task["costs"] if v and not u},
        {u: cost for u, v, cost in task["costs"] if u and not v},
        symmetric_substitution=False,
    )
    model.distance("a", "b")  # Builds its tables.
    began = time.perf_counter()
    values = [model.batch_distance(query, task["words"]) for query in task["queries"]]
    return time.perf_counter() - began, values


def edist(task: dict) -> tuple[float, list]:
    from edist.ted import standard_ted

    began = time.perf_counter()
    values = [[standard_ted(*x, *y) for y in task["trees"]] for x in task["trees"]]
    return time.perf_counter() - began, np.array(values).tolist()


if __name__ == "__main__":
    with open(sys.argv[2]) as file:
        print(json.dumps(globals()[sys.argv[1].replace("-", "_")](json.load(file))))
