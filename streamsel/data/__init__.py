"""The one place where the data of users becomes numbers."""
