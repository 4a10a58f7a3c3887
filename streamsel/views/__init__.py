"""A selection as people see it: the live page, the reports and the notebook summary."""
