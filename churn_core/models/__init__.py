"""Fitted models, the learners that make them, and other people's models as anchors."""
