# ruff: noqa: PT017
"""Feed damaged input to a reader, under caps on memory and time: `fuzz.py READER N_CASES`.

It is a program of its own, so that a crash ends only it. It prints each case before it starts,
and the same arguments give the same cases.
"""

import gzip
import io
import json
import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np
from scipy import sparse

import similearn as sl
from promises import models
from similearn.io.archive import read_archive, write_archive
from similearn.io.readers import Dialect, read_table
from support.command import animals

#: Of processor time for a case, which compiling may take; and of memory, past what imports take.
SECONDS, BYTES = 60, 2**30
_PIECES = [b"\0", b"\xff\xff\xff\x7f", b"9" * 19, b"1e999", b"-1", b"\\", b'"', b"\n", b",", b":"]
_PIECES += [b"(" * 20_000, b"{" * 20_000, b"[" * 20_000, b"<a>" * 20_000, b" " * 20_000, b"\xc3"]
_VALUES = [None, True, -1, 0, 2, 10**6, 10**12, 1e308, "", "auto", [], [[]], {}, {"float": "nan"}]
_VALUES += [{"array": 0}, {"array": -1}, {"tuple": [10**9, 10**9]}, {"objects": [[10**9], []]}]


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 6])):
        at = rng.randrange(len(content) + 1)
        end = at + rng.choice([0, 1, 1, 4, 40, len(content)])
        pieces = [b"", rng.randbytes(1), rng.choice(_PIECES), content[at:end] * rng.choice([2, 50])]
        content[at:end] = rng.choice(pieces)[:100_000]
    return bytes(content)


def damaged_inside(content, rng):
    """A ZIP file's own checksums would refuse nearly every change to its bytes."""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(new := io.BytesIO(), "w") as file,
    ):
        chosen = rng.choice([n for n in old.namelist() if n.endswith((".npy", "sheet1.xml"))])
        for name in old.namelist():
            file.writestr(name, damaged(old.read(name), rng) if name == chosen else old.read(name))
    return new.getvalue()


def forged(source, target, rng):
    """A file with one value or array changed, and a checksum that matches."""
    with source.open("rb") as file:
        manifest, arrays = read_archive(file, BYTES)
    places = list(_places(manifest["model"]))
    if arrays and rng.random() < 0.4:
        array = arrays[number := rng.randrange(len(arrays))]
        changes = [
            array.ravel(),
            array.T,
            array[None],
            array.astype(str),
            np.zeros(array.shape, int),
        ]
        changes += [array[:-1], array[:0], np.concatenate([array] * 2)] if array.ndim else []
        changes += [np.full(array.shape, v).astype(array.dtype) for v in (-7, 10**8, np.nan)]
        arrays[number] = rng.choice(changes)
    else:
        (parent, key), (other, other_key) = rng.choices(places, k=2)
        if rng.random() < 0.15:
            del parent[key]
        else:
            parent[key] = json.loads(json.dumps(rng.choice([*_VALUES, *[other[other_key]] * 6])))
    write_archive(target, manifest, arrays)


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value))[:6]
    for key in keys:
        yield value, key
        yield from _places(value[key]) if isinstance(value[key], dict | list) else ()


def model_case(rng, scratch):
    source, path = rng.choice(models.saved()), scratch / "model.slm"
    print(source.stem, flush=True)
    if rng.random() < 0.1:
        path.write_bytes(damaged(source.read_bytes(), rng))
    else:
        forged(source, path, rng)
    try:
        model = sl.load(path)
    except sl.ModelFileError as error:
        assert not isinstance(error.__cause__, MemoryError), "It asked for too much memory."
        return False
    # A forged model may be nonsense and fail, but must not lead compiled code outside its arrays.
    try:
        models.outputs(model, models.expected(source)[0])
    except Exception as error:
        assert str(error) != "index is out of bounds"  # Numba's words, when it checks.
    return True


def tree_case(rng, scratch):
    read, text = rng.choice(
        [
            (sl.Tree.from_brackets, r"{a{b c{\}}}{d}}"),
            (sl.Tree.from_brackets, "f(x, g(y, z), h())"),
            (sl.Tree.from_brackets, "(S (NP the cat) (VP sat))"),
            (sl.Tree.from_xml, '<?xml version="1.0" encoding="utf-8"?><a k="&amp;"><b/>x</a>'),
            (sl.Tree.from_xml, '<!DOCTYPE a [<!ENTITY e "&e;&e;">]><a xmlns="n">&e;</a>'),
            (sl.Tree.from_ast, "def f(x):\n    return [x + 1, -x]"),
        ]
    )
    text = damaged(text.encode(), rng).decode(errors="surrogateescape")
    print(ascii(text[:200]), flush=True)
    try:
        tree = read(text)
    except ValueError as error:
        assert type(error) is ValueError
        return False
    assert sl.Tree.from_brackets(str(tree)) == tree
    return True


def _tables():
    def written(write):
        write(stream := io.BytesIO())
        return stream.getvalue()

    table = animals(12).assign(born="2024-01-31", note="a few, plain words")
    matrix, text = np.arange(24.0).reshape(8, 3), table.to_csv(index=False).encode()
    return {
        "csv": text,
        "csv.gz": gzip.compress(text, mtime=0),
        "txt": table.to_csv(sep=";", decimal=",").encode("utf-16"),
        "jsonl": table.to_json(orient="records", lines=True).encode(),
        "xlsx": written(lambda file: table.to_excel(file, index=False)),
        "parquet": written(table.to_parquet),
        "npy": written(lambda file: np.save(file, matrix)),
        "npz": written(lambda file: np.savez(file, X=matrix, y=np.arange(8))),
        "sparse.npz": written(lambda file: sparse.save_npz(file, sparse.csr_array(matrix), False)),
        "svm": b"1 1:0.5 7:2\n-1 qid:3 2:1e-3 # a remark\n",
        "fasta": b">one label=a\nMKV\nLA\n>two\nMKI\n",
    }


def table_case(rng, scratch, samples={}):  # noqa: B006  (they are written once)
    samples |= {} if samples else _tables()
    suffix, content = rng.choice(list(samples.items()))
    damage = damaged_inside if content.startswith(b"PK") and rng.random() < 0.8 else damaged
    (path := scratch / f"table.{suffix}").write_bytes(content := damage(content, rng))
    print(suffix, content[:200], flush=True)
    try:
        table = read_table(str(path), Dialect())
    except (ValueError, MemoryError) as error:
        assert str(error).startswith(f"Cannot read {path}: ")
        assert "allocate" not in str(error), "It asked for too much memory."
        return False
    if table.matrix is None:
        try:
            sl.TableEncoder().fit_transform(table.frame)
        except ValueError as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            assert "similearn" in last.filename and last.line.startswith("raise")  # noqa: PT018
    return True


def main(reader, n_cases, first="0"):
    case = {"models": model_case, "trees": tree_case, "tables": table_case}[reader]
    warnings.simplefilter("ignore")
    sl.catalog(), _tables()
    in_use = int(Path("/proc/self/status").read_text().split("VmData:")[1].split()[0]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + BYTES,) * 2)
    n_read = 0
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(int(first), int(n_cases)):
            print(f"case {number}: ", end="")
            signal.setitimer(signal.ITIMER_PROF, SECONDS)  # Its signal ends the process.
            n_read += case(random.Random(number), Path(scratch))
    print(n_read)


if __name__ == "__main__":
    main(*sys.argv[1:])
