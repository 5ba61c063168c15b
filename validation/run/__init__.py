"""Run many cases: schedule them, keep workers alive, try again where needed, and count."""
