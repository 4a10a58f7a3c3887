"""Tables in files: CSV, TSV, Parquet and Arrow, and what they share with ARFF."""
