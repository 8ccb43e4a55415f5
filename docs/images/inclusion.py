"""Draw the README's picture. Run `python docs/images/inclusion.py` from the project's root."""

import bvs_stan as bvs

credit = bvs.datasets.german_credit()
selected = bvs.select("default ~ .", credit, seed=1)
print(selected.inclusion().round(2))
selected.plot("inclusion").savefig("docs/images/inclusion.png", dpi=80)
