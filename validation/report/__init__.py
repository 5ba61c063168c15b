"""Results as JSON, terminal text, JUnit and HTML."""
