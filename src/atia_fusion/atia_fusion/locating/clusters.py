"""Bad fixes, found by clustering what was measured, as Xiao et al. propose.

Moments that look alike to the radio tend to be located alike. No truth is needed to tell which clusters
are the bad ones: in those, single fixes stray far from the smoothed track.
"""

import numpy as np
from scipy.cluster.vq import kmeans, vq, whiten

from atia_core.arrays import Floats, Mask
from atia_fusion.locating.knots import Knots

CLUSTERS = 16
AROUND_S = 2.0
STRAYING = 1.2  # Times the usual miss.
HARMLESS_M = 0.3
SAMPLED_KNOTS = 2000


def in_bad_clusters(knots: Knots, miss_m: Floats) -> Mask:
    """`miss_m` is by knot: from its own fix to the track."""
    features = _features(knots)
    features = whiten(features[:, features.std(axis=0) > 1e-6])
    sample = features[:: -(-len(features) // SAMPLED_KNOTS)]
    if len(sample) < 10 * CLUSTERS or not sample.size:
        return np.zeros(len(features), dtype=bool)
    centres, _ = kmeans(sample, sample[np.linspace(0, len(sample) - 1, CLUSTERS).astype(int)])
    cluster, _ = vq(features, centres)
    badness = np.log(miss_m + HARMLESS_M)
    typical = np.bincount(cluster, badness) / np.bincount(cluster).clip(1)
    return typical[cluster] > badness.mean() + np.log(STRAYING)


def _features(knots: Knots) -> Floats:
    """How many anchors answered, how near they were, how jumpy their ranges, and how weak their signals."""
    cells = [np.ones(len(knots.knot)), np.log(knots.noise_m2), knots.faded]
    count, noise, faded = (
        knots.sum_around(np.bincount(knots.knot, values, len(knots.t_s)), AROUND_S) for values in cells
    )
    nearest_m = np.fmin(np.sort(knots.curve_m, axis=1)[:, :3], knots.range_m.max()).clip(1)
    count = count.clip(1)
    return np.column_stack([knots.anchors_heard, np.log(nearest_m), noise / count, faded / count])
