"""The row window, and the river and scikit-learn faces of the four methods."""
