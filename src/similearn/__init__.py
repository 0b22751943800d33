"""Metric learning: learn a distance or similarity from labels, pairs or triplets."""

import lazy_loader as _lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi and imported at first use.
__getattr__, __dir__, __all__ = _lazy_loader.attach_stub(__name__, __file__)
