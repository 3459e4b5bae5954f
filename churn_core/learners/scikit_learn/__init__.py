"""The kinds of scikit-learn's learners that have presets, a fast solver or a way to merge."""
