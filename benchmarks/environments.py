"""A virtual environment for each peer, since they need different versions of NumPy and SciPy."""

import os
import subprocess
import sys
import venv
from pathlib import Path

# Each inner list is one call of pip install.
PEERS = {
    # It hands SciPy a two-dimensional start, which 1.11 refuses. GPyOpt, a declared dependency,
    # serves only its tuning helper.
    "pylmnn": [
        ["--no-deps", "pylmnn==1.6.4"],
        ["six", "numpy==1.26.4", "scipy==1.10.1", "scikit-learn==1.4.2"],
    ],
    "metric-learn": [["metric-learn==0.7.0", "scikit-learn==1.4.2", "pandas"]],
    "mlpack": [["mlpack==4.8.0"]],
    "scikit-learn": [["scikit-learn==1.9.1"]],
    "maxwell": [["maxwell==0.2.6"]],
    "weighted-levenshtein": [["weighted-levenshtein==0.2.2", "numpy"]],
    "ocr-stringdist": [["ocr-stringdist==1.1.1", "numpy"]],
    "edist": [["edist==1.2.2"]],
    "recordlinkage": [["recordlinkage==0.16"]],
    "torch": [["torch==2.13.0", "numpy"]],
}


def interpreter(library: str, folder: Path) -> str:
    """The Python that runs `library`, installed at first use."""
    if library == "similearn":
        return sys.executable
    home = folder.absolute() / library
    python = str(home / ("Scripts" if os.name == "nt" else "bin") / "python")
    stamp = home / "installed.txt"
    if not stamp.exists() or stamp.read_text() != repr(PEERS[library]):
        print(f"Installing {library} in {home}", file=sys.stderr)
        venv.create(home, clear=True, with_pip=True)
        for arguments in PEERS[library]:
            subprocess.run([python, "-m", "pip", "install", "-q", *arguments], check=True)
        stamp.write_text(repr(PEERS[library]))
    return python
