"""The one estimate of label noise, accuracy and calibration, which every part of driftsieve quotes."""
