"""A slow twin of the selector, which imports nothing from it. Columns are dense, and every fit is made afresh."""
