"""The public interface as data, and what would break a program written against it."""

import inspect
import json
from importlib import import_module
from pathlib import Path

import typer

import similearn as sl
from similearn.cli import COMMANDS
from similearn.cli.options import spread

SNAPSHOT = Path(__file__).with_name("signatures.json")
MODULES = sl, sl.bounds, sl.distributed, sl.evaluation, sl.metrics, sl.plot


def current():
    """For each public name, its parameters as Python writes them, or None if it takes none."""
    found = {}
    for module in MODULES:
        for name in module.__all__:
            found |= _described(f"{module.__name__}.{name}", getattr(module, name))
    for name in COMMANDS:
        command = typer.Typer(add_completion=False)
        command.command()(spread(import_module(f"similearn.cli.commands.{name}").run))
        found[f"similearn {name}"] = _flags(typer.main.get_command(command).params)
    return dict(sorted(found.items()))


def recorded():
    return json.loads(SNAPSHOT.read_text("utf-8"))


def breaks(old, new):
    """The reasons why a program written against `old` may fail under `new`."""
    for name, before in old.items():
        if name not in new or (before is None) != (new[name] is None):
            yield f"{name} is gone"
        elif before is not None:
            (placed, _), (now_placed, now_named) = _split(before), _split(new[name])
            if now_placed[: len(placed)] != placed:
                yield f"{name} changed its positional parameters"
            for lost in sorted({*before} - {*new[name], "*", *placed}):
                yield f"{name} lost or changed {lost}"
            for added in sorted({*now_placed, *now_named} - {*before}):
                if "=" not in added and not added.startswith("*"):
                    yield f"{name} now requires {added}"


def _split(parameters):
    cut = parameters.index("*") if "*" in parameters else len(parameters)
    return parameters[:cut], parameters[cut + 1 :]


def _described(name, value):
    if inspect.ismodule(value) or not callable(value):
        return {name: None}
    is_error = inspect.isclass(value) and issubclass(value, Exception)
    found = {name: None if is_error else _parameters(value)}
    # What other libraries' base classes bring varies with their versions.
    for base in reversed(value.__mro__) if inspect.isclass(value) else ():
        for member in vars(base) if base.__module__.startswith("similearn") else ():
            if not member.startswith(("_", "set_")) and member != "description":
                own = getattr(value, member, None)
                found[f"{name}.{member}"] = _parameters(own) if inspect.isroutine(own) else None
    return found


def _parameters(function):
    words = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name == "self" or parameter.name.startswith("_"):
            continue
        if parameter.kind >= parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        words.append(str(parameter.replace(annotation=parameter.empty)))
    return words


def _flags(parameters):
    def word(name, parameter):
        return name if parameter.required else f"{name}={parameter.default}"

    placed = [word(p.name, p) for p in parameters if p.param_type_name == "argument"]
    options = [p for p in parameters if p.param_type_name == "option"]
    return [*placed, "*", *(word(flag, p) for p in options for flag in p.opts + p.secondary_opts)]
