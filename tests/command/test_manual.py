"""The commands that the manual shows run as they are written."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.planted_items import planted
from benchmarks.planted_records import two_tables
from support.command import run

pytestmark = pytest.mark.thorough

ROOT = Path(__file__).parents[2]


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    return re.findall(r"^similearn ([^#\n]*)", "".join(blocks).replace("\\\n", ""), re.MULTILINE)


def write_records():
    left, right, links = two_tables(100, seed=0)
    for name, table in {"ours": left, "theirs": right, "new": left[:9]}.items():
        table.to_csv(f"{name}.csv", index=False)
    pd.DataFrame(links[:30], columns=["left", "right"]).to_csv("examples.csv", index=False)
    people = pd.concat([left.iloc[links[:, 0]], right.iloc[links[:, 1]]])
    people.assign(person=np.tile(np.arange(len(links)), 2)).to_csv("people.csv", index=False)


def write_vectors_and_texts():
    X, labels = planted(60)
    np.save("items.npy", X)
    np.savetxt("labels.txt", labels, fmt="%d")
    queries = [f"about {'abc'[row % 3]}word and filler{row % 7}" for row in range(60)]
    documents = [f"{'abc'[row % 3]}word is item{row}" for row in range(12)]
    for name, texts in {"queries": queries, "new_queries": queries, "documents": documents}.items():
        pd.DataFrame({"text": texts}).to_csv(f"{name}.csv", index=False)
    pd.DataFrame({"query": range(60), "document": labels}).to_csv("pairs.csv", index=False)


@pytest.mark.parametrize(
    "page",
    [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if commands(page)],
    ids=lambda page: page.name,
)
def test_the_commands_of_a_page_run_in_order(page):
    (write_records if page.name == "matching.md" else write_vectors_and_texts)()
    shorter = {"fit": "--max-candidates 1", "report": "--max-candidates 1", "compare": "--folds 2"}
    for line in commands(page):
        line = re.sub(r"--encoder \S+", "--text text", line)  # tests/integration has the encoder.
        result = run(f"{line} {shorter.get(line.split()[0], '')}")
        output = re.search(r"-o (\S+)", line)
        assert Path(output[1]).stat().st_size if output else result.stdout
