"""The pieces of a saved selector. `streamsel.core.state` puts them together."""
