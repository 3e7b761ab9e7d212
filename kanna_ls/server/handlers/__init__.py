"""A module for each subject. A handler converts its input, calls the core, and converts back."""

import importlib
import pkgutil


def load() -> None:
    """Import every handler module, which adds its routes."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
