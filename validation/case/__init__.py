"""Say what a case is, as plain data: its tensors and bytes, a domain, an outcome, a trigger."""
