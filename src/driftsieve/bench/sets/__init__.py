"""Public data sets, in the layout that docs/guides/experiments.md describes or in their publishers' own."""
