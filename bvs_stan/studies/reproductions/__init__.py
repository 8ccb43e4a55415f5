"""The tables of the lesson and of the thesis, recomputed beside the published ones."""
