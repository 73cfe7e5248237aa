"""Public data sets, in the layout that docs/experiments.md describes or in their publishers' own."""
