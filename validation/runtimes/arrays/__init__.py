"""Other libraries' arrays on a runtime's memory. Each library is imported only when needed."""

import importlib

from padcheck.validation.case.errors import Unavailable
from padcheck.validation.runtimes.arrays.library import Library

_PACKAGES = {"torch": "torch", "cupy": "cupy-cuda13x (or cupy-cuda12x)", "jax": "jax"}


def open_library(name: str) -> Library:
    try:
        importlib.import_module(name)
    except ImportError as error:
        advice = f"To get it: pip install {_PACKAGES[name]}"
        raise Unavailable(f"a target of {name} arrays needs {name} ({error}). {advice}") from None
    library: Library = importlib.import_module(f"{__name__}.{name}_arrays").LIBRARY
    return library
