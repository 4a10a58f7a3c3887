"""The largest ARFF files that are accepted, beyond the package's limits on rows and labels."""

MAX_ATTRIBUTES = 5_000_000
MAX_HEADER_LINES = 12_000_000
MAX_LABEL_CELLS = 1_000_000_000  # The label matrix is dense, however small the sparse file.
