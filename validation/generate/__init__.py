"""Make cases: plans and their sources, the features that they cover, and edits of a case."""
