"""Trees from XML, without expanding entities."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.parsers import expat

from ._walks import Parts, TreeBuilder, walk


def parse(document: Any, with_text: bool, with_attributes: bool) -> Parts:
    if isinstance(document, os.PathLike):
        document = Path(document).read_bytes()
    if isinstance(document, str | bytes):
        return _of_markup(document, with_text, with_attributes)
    element = document.getroot() if hasattr(document, "getroot") else document
    if not hasattr(element, "attrib"):
        raise TypeError(f"Give XML as text, bytes, a Path or an element; got {document!r:.40}.")
    return _of_element(element, with_text, with_attributes)


def _of_markup(markup: str | bytes, with_text: bool, with_attributes: bool) -> Parts:
    builder, parser = TreeBuilder(), expat.ParserCreate(namespace_separator="}")
    run: list[str] = []

    def end_run() -> None:
        if text := "".join(run).strip():
            builder.leaf(text)
        run.clear()

    def start(tag: str, attributes: dict[str, str]) -> None:
        end_run()
        builder.open(_qualified(tag))
        for name in sorted(attributes, key=_qualified) if with_attributes else ():
            builder.open("@" + _qualified(name))
            builder.leaf(attributes[name])
            builder.close()

    def end(tag: str) -> None:
        end_run()
        builder.close()

    # Expat expands entities in attributes before any handler runs, so none may be declared.
    def refuse(name: str, *details: Any) -> None:
        raise ValueError(
            f"Line {parser.CurrentLineNumber} of the XML declares the entity {name!r}. Entities "
            "are not expanded, since they can fill the memory or read files. Take it out."
        )

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.EntityDeclHandler, parser.specified_attributes = refuse, True
    if with_text:
        parser.CharacterDataHandler = run.append
        parser.SkippedEntityHandler = lambda name, is_parameter: run.append(f"&{name};")
    try:
        parser.Parse(markup, True)
    except (expat.ExpatError, LookupError, UnicodeError) as error:
        is_name = isinstance(markup, str) and "<" not in markup
        raise ValueError(
            f"The XML is malformed: {error}." + " To read a file, give a Path." * is_name
        ) from None
    return builder.parts()


def _qualified(name: str) -> str:
    """With its namespace, as ElementTree writes it."""
    return "{" + name if "}" in name else name


def _of_element(top: Any, with_text: bool, with_attributes: bool) -> Parts:
    def split(part: Any) -> tuple[Any, Iterable[Any]]:
        if isinstance(part, tuple):
            return part[0], part[1:]
        attributes = sorted(part.attrib.items()) if with_attributes else []
        children: list[Any] = [("@" + name, (value,)) for name, value in attributes]
        run = part.text or ""
        for child in (*part, None):
            if child is None or isinstance(child.tag, str):  # Comments have no name.
                children += [(run.strip(),)] * bool(with_text and run.strip())
                children += [child] * (child is not None)
                run = ""
            run += getattr(child, "tail", None) or ""
        return part.tag, children

    return walk(top, split)
