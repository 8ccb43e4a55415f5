"""The search of a space too large to enumerate: its chains, their warm-up and their plans."""
