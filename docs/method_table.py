"""Write methods.md from the catalogue and methods.tsv. A test holds the page to be current.

A row of methods.tsv is a catalogued `learner`; something else that is `built`; a step in which the
library `differs`; or a method that the book has only `cited`. Its `detail` is the test against an
oracle, or else a few words.
"""

import csv
from pathlib import Path

import similearn as sl

PAGE = Path(__file__).with_name("methods.md")
_TEXT = """\
# Every method

The sections are those of Bellet, Habrard and Sebban, *Metric Learning* (2015), and "slides" is
Nicolae's joint similarity learning. Each test, in `tests/`, checks its method against an
independent oracle. A docstring states the problem, and where it departs from the published method.

## The catalogue

`similearn.catalog()` returns these records. The cost is that of an iteration, for n rows of d
features. "Global" is for the default settings, so it is "local" for a learner that makes a fixed
number of passes over a convex loss.

{learners}

## The rest of the book

Fixed metrics, options of the learners, tasks and bounds.

{built}

## Solved another way

{differs}

## Only cited

The book mentions these with too little to build from, or they belong to other libraries.

{cited}
"""


def entries(status: str) -> list[dict[str, str]]:
    with PAGE.with_suffix(".tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if row["status"] == status]


def _table(header: str, rows: list[tuple[str, ...]]) -> str:
    columns = header.split(", ")
    return "\n".join(f"| {' | '.join(row)} |" for row in [columns, ["---"] * len(columns), *rows])


def page() -> str:
    learners = {row["name"]: row for row in entries("learner")}
    catalogue = [
        (
            f"`{record.name}`",
            learners[record.name]["section"],
            ", ".join(record.input_kinds),
            ", ".join(record.supervision),
            "global" if record.global_optimum else "local",
            record.cost,
            record.reference,
            f"`{learners[record.name]['detail']}`",
        )
        for record in sl.catalog()
    ]
    built, differs, cited = map(entries, ("built", "differs", "cited"))
    return _TEXT.format(
        learners=_table(
            "learner, section, items, learns from, optimum, cost, reference, test", catalogue
        ),
        built=_table(
            "section, method, in similearn, test",
            [(r["section"], r["method"], f"`{r['name']}`", f"`{r['detail']}`") for r in built],
        ),
        differs=_table(
            "section, the book's step, here",
            [(r["section"], r["method"], r["detail"]) for r in differs],
        ),
        cited=_table(
            "section, work, about", [(r["section"], r["method"], r["detail"]) for r in cited]
        ),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
