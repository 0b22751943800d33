"""A MkDocs hook that makes the API reference from the public names, so that none is left out."""

import inspect
from collections import defaultdict
from typing import Any

import griffe
from mkdocs.structure.files import File

import similearn as sl

MODULES = sl.metrics, sl.evaluation, sl.bounds, sl.plot, sl.distributed


class FilledDocstrings(griffe.Extension):
    """The deep learners complete their docstrings at import, which a static reader misses."""

    def on_class_instance(self, *, cls: Any, **rest: Any) -> None:
        if cls.docstring and "{shared}" in cls.docstring.value:
            cls.docstring.value = inspect.getdoc(getattr(sl, cls.name))


def pages() -> dict[str, list[tuple[str, Any]]]:
    """By the title of a page, the dotted names on it and their objects."""
    families = {record.name: record.family for record in sl.catalog()}
    found = defaultdict(list, {"similearn": []})
    for module in (*MODULES, sl):
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                title = f"Learners: {families[name]}" if name in families else module.__name__
                found[title].append((f"{module.__name__}.{name}", value))
    return found


def _address(title: str) -> str:
    return f"reference/{title.replace('Learners: ', 'learners-').replace('.', '-')}.md"


def on_config(config: Any) -> None:
    config.nav.append({"API reference": [{title: _address(title)} for title in pages()]})


def on_files(files: Any, config: Any) -> None:
    for title, entries in pages().items():
        sections = [
            f"::: {inspect.getmodule(value).__name__}.{value.__name__}\n"
            f"    options:\n      heading: {name}\n      toc_label: {value.__name__}\n"
            for name, value in entries
        ]
        content = "\n".join([f"# {title}\n", *sections])
        files.append(File.generated(config, _address(title), content=content))
