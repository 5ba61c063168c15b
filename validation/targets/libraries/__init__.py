"""Adapters for other libraries. Each declares only what its library offers."""

from __future__ import annotations

from typing import Any

import numpy as np


def constant_is_a_python_number(case: Any) -> bool:
    """For libraries that take the constant as a Python number, which cannot carry a NaN's bits."""
    with np.errstate(invalid="ignore"):
        return case.mode != "constant" or bool(case.constant == case.constant)
