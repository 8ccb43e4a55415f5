"""The compiled inner loops of the samplers. Importing a module loads numba."""
