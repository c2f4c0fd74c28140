"""Recipes, the training loop, calibration and export. Needs the train extra."""
