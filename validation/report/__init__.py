"""Judge results, and write them as text, JSON, JUnit, HTML or a baseline."""
