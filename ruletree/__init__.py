"""Turn tables and models into rules that people can read, check and defend."""

import sys

import lazy_loader

from ruletree.storage.legacy.modules import OldModuleFinder

# __init__.pyi lists the public names. They load on first use, so `ruletree --help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"

sys.meta_path.append(OldModuleFinder())
