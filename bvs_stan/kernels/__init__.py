"""Every loop that numba compiles: the sweeps of a search, and the horseshoe's Gibbs steps."""
