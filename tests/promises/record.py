"""Add what is new to the snapshot and the saved models: `make record`. It removes nothing."""

import json
import pickle
import sys

import similearn as sl
from promises import models, signatures


def write_lines(path, entries):
    """JSON with a line for each entry, so that a diff shows just what changed."""
    lines = (f"{json.dumps(name)}: {json.dumps(entries[name])}" for name in sorted(entries))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def record_signatures():
    old, new = signatures.recorded() if signatures.SNAPSHOT.exists() else {}, signatures.current()
    if found := list(signatures.breaks(old, new)):
        sys.exit("These would break programs:\n" + "\n".join(found))
    write_lines(signatures.SNAPSHOT, new)


def record_models():
    folder = models.CURRENT
    (folder / "models").mkdir(parents=True, exist_ok=True)
    has_begun = (folder / "outputs.json").exists()
    results = json.loads((folder / "outputs.json").read_text()) if has_begun else {}
    inputs = sl.load(folder / "inputs.slm") if has_begun else [models.constraints()]
    for name, model, X in models.fresh():
        if name not in results:
            if (key := pickle.dumps(X)) not in (keys := list(map(pickle.dumps, inputs))):
                keys.append(key)
                inputs.append(X)
            sl.save(model, folder / "models" / f"{name}.slm")
            results[name] = {"inputs": keys.index(key), "outputs": models.outputs(model, X)}
    sl.save(inputs, folder / "inputs.slm")
    write_lines(folder / "outputs.json", results)


if __name__ == "__main__":
    record_signatures()
    record_models()
