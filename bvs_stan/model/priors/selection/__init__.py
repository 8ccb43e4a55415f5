"""The priors that select terms: SSVS, and exact zeros beside a slab."""
