"""Checks of a fit: how well it predicts, and how far it depends on its priors."""
