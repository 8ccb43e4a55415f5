"""The largest model that a kernel has room for. Importing this does not load numba."""

MOST_INCLUDED = 2000
TOO_MANY_INCLUDED = (
    f"A model with more than {MOST_INCLUDED} columns in it is past the limit. "
    "Lower the inclusion probability, or use fewer predictors."
)
