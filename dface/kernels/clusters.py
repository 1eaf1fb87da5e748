"""The running sums of k-means."""

from dface.arrays import Floats, Integers
from dface.kernels.compiling import kernel


@kernel
def reassign(features: Floats, chosen: Integers, members: Integers, sums: Floats, counts: Integers) -> int:
    """Move each feature from its word in ``members`` (−1 for none) to the chosen one. Counts the moves."""
    moves = 0
    for feature in range(len(features)):
        old, new = members[feature], chosen[feature]
        if old == new:
            continue
        moves += 1
        members[feature] = new
        counts[new] += 1
        for dimension in range(features.shape[1]):
            sums[new, dimension] += features[feature, dimension]
        if old >= 0:
            counts[old] -= 1
            for dimension in range(features.shape[1]):
                sums[old, dimension] -= features[feature, dimension]
    return moves
