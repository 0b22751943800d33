"""Model files. docs/model-files.md describes the format."""

from .model_file import load, save

__all__ = ["load", "save"]
