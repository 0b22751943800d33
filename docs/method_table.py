"""Print the table in learners.md from the catalogue. A test holds the two equal."""

import similearn as sl


def method_table() -> str:
    rows = [
        ("learner", "items", "learns from", "optimum", "cost of an iteration", "reference"),
        ("---",) * 6,
    ]
    rows += [
        (
            f"`{record.name}`",
            ", ".join(record.input_kinds),
            ", ".join(record.supervision),
            "global" if record.global_optimum else "local",
            record.cost,
            record.reference,
        )
        for record in sl.catalog()
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    print(method_table())
