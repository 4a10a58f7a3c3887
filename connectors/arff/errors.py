"""The name under which ARFF's faults are raised."""

from streamsel.connectors.tables.errors import TableError

ArffError = TableError
