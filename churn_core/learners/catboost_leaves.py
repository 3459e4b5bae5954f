"""Set the weights of a CatBoost model's leaves, which only its JSON form allows."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

TREES_AT_ONCE = 200


def counted(model: Any, X: Any) -> Any:
    """Return a classifier in which each leaf's weight is the number of rows of `X` that reach it.

    SHAP's baseline is the mean of the leaves by those weights, which otherwise include the rows' weights in training.
    """
    from catboost import CatBoostClassifier

    with TemporaryDirectory(prefix="dechurn-") as folder:
        model.save_model(str(path := Path(folder, "model.json")), "json")
        # Loading renumbers the leaves of trees that are not symmetric, into the order of the file.
        stored, counts = json.loads(path.read_bytes()), _counts(CatBoostClassifier().load_model(str(path), "json"), X)
        for tree, own in zip(stored.get("oblivious_trees") or stored["trees"], counts, strict=True):
            if "leaf_weights" in tree:
                tree["leaf_weights"] = own
            else:
                for leaf, count in zip(_leaves(tree), own, strict=True):
                    leaf["weight"] = count
        path.write_text(json.dumps(stored), encoding="utf-8")
        result = CatBoostClassifier().load_model(str(path), "json")
    for name, value in dict(model.get_metadata()).items():
        result.get_metadata()[name] = value
    return CatBoostClassifier().load_model(blob=result._serialize_model())


def _counts(model: Any, X: Any) -> Iterator[list[int]]:
    from catboost import Pool

    sizes, rows = model.get_tree_leaf_counts(), Pool(X, cat_features=model.get_cat_feature_indices(), thread_count=1)
    for start in range(0, len(sizes), TREES_AT_ONCE):
        reached = model.calc_leaf_indexes(rows, start, min(start + TREES_AT_ONCE, len(sizes)), thread_count=1)
        yield from (np.bincount(leaves, minlength=sizes[n]).tolist() for n, leaves in enumerate(reached.T, start))


def _leaves(node: dict[str, Any]) -> list[dict[str, Any]]:
    return _leaves(node["left"]) + _leaves(node["right"]) if "left" in node else [node]
