"""Each operator: its function on arrays, any object, and how it reduces to moves."""

from padcheck.device.operators.by_name import called, configured

__all__ = ["called", "configured"]
