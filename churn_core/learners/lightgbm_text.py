"""Read the trees of LightGBM's text format, and write a model with other trees."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from churn_core.learners.trees import LEAF, Tree

# The bits of a split's `decision_type`.
_BY_CATEGORY, _DEFAULT_LEFT, _HAS_MISSING = 1, 2, 12
_END = "end of trees"


def read_trees(text: str) -> list[Tree]:
    """Return the trees in the file's order: one for each output in turn."""
    blocks = re.split(r"^Tree=\d+\n", text[: text.index(f"\n{_END}")], flags=re.MULTILINE)[1:]
    return [_read_tree(dict(line.split("=") for line in block.split("\n") if line)) for block in blocks]


def _read_tree(fields: dict[str, str]) -> Tree:
    def numbers(name: str, kind: type = float) -> np.ndarray:
        return np.array(fields[name].split(), kind)

    if not (splits := int(fields["num_leaves"]) - 1):
        return Tree.constant(float(fields["leaf_value"]))

    def of_splits(values: np.ndarray, at_leaves: Any = 0) -> np.ndarray:
        return np.append(values, np.full(splits + 1, at_leaves, values.dtype))

    flags, threshold, categories = numbers("decision_type", int), numbers("threshold"), {}
    if int(fields["num_cat"]):
        bounds, words = numbers("cat_boundaries", int), numbers("cat_threshold", np.int64).astype("<u4")
        for node in np.flatnonzero(flags & _BY_CATEGORY).tolist():
            bits = words[bounds[int(threshold[node])] : bounds[int(threshold[node]) + 1]].view(np.uint8)
            categories[node] = np.flatnonzero(np.unpackbits(bits, bitorder="little"))
    # A split that was trained without missing values takes one for 0.
    missing_left = np.where(flags & _HAS_MISSING, flags & _DEFAULT_LEFT > 0, threshold >= 0)
    left, right = (numbers(name, int) for name in ("left_child", "right_child"))
    return Tree(
        left=of_splits(np.where(left < 0, splits + ~left, left), LEAF),
        right=of_splits(np.where(right < 0, splits + ~right, right), LEAF),
        feature=of_splits(numbers("split_feature", int), LEAF),
        threshold=of_splits(threshold),
        missing_left=of_splits(missing_left & (flags & _BY_CATEGORY == 0)),
        flags=of_splits(flags),
        gain=of_splits(numbers("split_gain")),
        value=np.append(numbers("internal_value"), numbers("leaf_value")),
        count=np.append(numbers("internal_count"), numbers("leaf_count")),
        categories=categories,
    )


def with_trees(text: str, trees: Sequence[Tree], outputs: int) -> str:
    """Return a model's text with these trees, whose sums are log-odds: of the second class, or of each."""
    header = text[: re.search(rf"^(Tree=0|{_END})$", text, re.MULTILINE).start()]  # type: ignore[union-attr]
    header = re.sub(r"^(tree_sizes=.*|objective=.*|average_output)\n", "", header, flags=re.MULTILINE)
    objective = "binary sigmoid:1" if outputs == 1 else f"multiclass num_class:{outputs}"
    header = re.sub(
        r"num_class=\d+\nnum_tree_per_iteration=\d+\n(label_index=.*\nmax_feature_idx=.*\n)",
        rf"num_class={outputs}\nnum_tree_per_iteration={outputs}\n\1objective={objective}\n",
        header,
    )
    footer = text[text.index(f"\n{_END}") :]
    settings = {"objective": objective.split()[0], "num_class": outputs, "sigmoid": 1, "boosting": "gbdt"}
    for name, value in settings.items():
        footer = re.sub(rf"^\[{name}: .*\]$", f"[{name}: {value}]", footer, flags=re.MULTILINE)
    return header + "".join(f"Tree={n}\n{_written(tree)}\n\n\n" for n, tree in enumerate(trees)) + footer[1:]


def _written(tree: Tree) -> str:
    splits, leaves = tree.splits, tree.leaves
    number = np.empty(len(tree.left), int)  # a leaf is known by the complement of its rank
    number[splits], number[leaves] = np.arange(len(splits)), ~np.arange(len(leaves))
    threshold, words = tree.threshold.copy(), list[np.ndarray]()
    for node, codes in tree.categories.items():
        bits = np.bincount(codes, minlength=32 * (codes.max() // 32 + 1)) > 0
        threshold[node] = len(words)
        words.append(np.packbits(bits, bitorder="little").view("<u4"))
    fields = {
        "num_leaves": len(leaves),
        "num_cat": len(words),
        "split_feature": _joined(tree.feature[splits], "d"),
        "split_gain": _joined(tree.gain[splits], "g"),
        "threshold": _joined(threshold[splits], ".17g"),
        "decision_type": _joined(tree.flags[splits], "d"),
        "left_child": _joined(number[tree.left[splits]], "d"),
        "right_child": _joined(number[tree.right[splits]], "d"),
        "leaf_value": _joined(tree.value[leaves], ".17g"),
        "leaf_weight": _joined(tree.count[leaves], ".0f"),
        "leaf_count": _joined(tree.count[leaves], ".0f"),
        "internal_value": _joined(tree.value[splits], "g"),
        "internal_weight": _joined(tree.count[splits], ".0f"),
        "internal_count": _joined(tree.count[splits], ".0f"),
    }
    if words:
        fields["cat_boundaries"] = _joined(np.cumsum([0, *map(len, words)]), "d")
        fields["cat_threshold"] = _joined(np.concatenate(words), "d")
    return "\n".join(f"{name}={value}" for name, value in (fields | {"is_linear": 0, "shrinkage": 1}).items())


def _joined(values: Iterable[Any], form: str) -> str:
    return " ".join(format(value, form) for value in np.asarray(values).tolist())
