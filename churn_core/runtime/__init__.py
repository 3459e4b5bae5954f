"""All that a stored version needs to predict, and the only code that is stored with it.

A row takes one path: `columns` parses it, `specs` and `encoders` put it in the form that a learner takes, `predictors`
score it, `ensembles` combine the members' scores, and `decision` calibrates them and applies the cut-off.

Each version has a copy of this package, named after a hash of its code, so that versions of different releases load
side by side. Imports within it are therefore relative, and it imports nothing else of dechurn's.
"""
