"""Projection: the fewest terms that predict as well as a reference fit.

References
----------
Piironen, Paasiniemi and Vehtari (2020), Electronic Journal of Statistics 14, 2155-2197.
"""
