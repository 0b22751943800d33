"""What the examples share: their arguments, and the way they show a result."""

import argparse
import sys
from pathlib import Path

import matplotlib.pyplot as plt


def arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="?", type=Path, help="the folder of public data sets")
    parser.add_argument("--small", action="store_true", help="use less data, for a quick run")
    picture = Path(sys.argv[0]).with_suffix(".png").name
    parser.add_argument("--picture", type=Path, default=picture, help="default: %(default)s")
    options = parser.parse_args()
    if options.data and not options.data.is_dir():
        parser.error(f"{options.data} is not a folder. Leave it out to run without one.")
    return options


def compare(measure: str, results: dict[str, float], *, lower_is_better: bool = False) -> None:
    """Print shares as percentages; the fixed metric comes first."""
    print(f"{measure}, % ({'lower' if lower_is_better else 'higher'} is better)")
    for name, value in results.items():
        print(f"  {name:<36}{100 * value:6.1f}")


def save(figure: plt.Figure, path: Path) -> None:
    figure.savefig(path, dpi=120, bbox_inches="tight")
    plt.close(figure)
    print(f"The picture is in {path}.")
