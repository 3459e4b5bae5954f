"""The steps of a training run: resolve its settings, read and split its data, and judge its candidate."""
