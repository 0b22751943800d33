"""Markdown tables on standard output."""


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(title: str, *columns: str, n_text: int) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row(*["---"] * n_text, *["---:"] * (len(columns) - n_text))
