"""The bounded record of what a model was told. It holds data alone: `model/replay.py` applies it."""
