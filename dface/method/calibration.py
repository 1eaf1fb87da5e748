"""False-match rates without labels: quantiles of a gallery's scores, less the pairs that seem to be one person.

Left in, those pairs would fill the very tail that a threshold is read from.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dface.arrays import Flags, Floats

MAX_FACES = 2000
_RATES = np.array([1, 0.9, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001])
# Leaving out the closest pairs takes the highest false matches too, so the last rate is extrapolated: each
# tenfold fall of the rate takes about a fifth more score than the one before.
_LEAST_RATE, _WIDENING = 0.0001, 1.2
_MIN_PAIRS = 100  # that a rate must rest on
# Deviations above the median, from which a score is a strong link between two faces, or a weak one.
_STRONG, _WEAK = 5, 2.5
_SELF_TRAINED = 1.8  # times as many: self-training narrows most scores, but not those of look-alikes
_ROUNDS = 2


def calibrate(vectors: Floats, is_self_trained: bool = False) -> dict[str, list[float]] | None:
    """Rising `scores` and their false-match `rates`, from a random sample of a gallery's different faces.

    None if there are too few for a rate of 1%.
    """
    n_pairs = len(vectors) * (len(vectors) - 1) // 2
    if n_pairs * 0.01 < _MIN_PAIRS:
        return None
    similarity, below = vectors @ vectors.T, np.tri(len(vectors), k=-1, dtype=bool)
    scores = similarity[below]
    for _ in range(_ROUNDS):  # one person with many faces widens the first round's spread
        scores = similarity[below & ~_seem_one_person(similarity, scores, is_self_trained)]
        if len(scores) * 0.01 < _MIN_PAIRS:
            return None
    rates, quantiles = _RATES, np.quantile(scores, 1 - _RATES)
    percent, permille = quantiles[np.isin(rates, [0.01, 0.001])]
    rates, quantiles = np.r_[rates, _LEAST_RATE], np.r_[quantiles, permille + _WIDENING * (permille - percent)]
    is_supported = rates * len(scores) >= _MIN_PAIRS
    return {"scores": quantiles[is_supported].round(5).tolist(), "rates": rates[is_supported].tolist()}


def impostor_spread(scores: Floats) -> tuple[float, float]:
    """The median and the deviation of different people's scores. True matches lie above, so it looks below."""
    low, median = np.quantile(scores, [0.1587, 0.5])
    return float(median), float(median - low)


def _seem_one_person(similarity: Floats, scores: Floats, is_self_trained: bool) -> Flags:
    """Two faces with a strong link, or such links to the same two others, or most of their weak links in common."""
    median, deviation = impostor_spread(scores)
    deviation *= _SELF_TRAINED if is_self_trained else 1

    def links_in_common(deviations: float) -> Floats:
        links = (similarity > median + deviations * deviation).astype(np.float32)
        np.fill_diagonal(links, 1)
        return np.asarray(links @ links.T)

    weak = links_in_common(_WEAK)
    own = np.sqrt(weak.diagonal())
    return (links_in_common(_STRONG) >= 2) | (weak > np.maximum(0.6 * own[:, None] * own, 3))


def false_match_rates(scores: Floats, calibration: Mapping[str, Any] | None) -> Floats:
    """Each score's rate, which is never below the least that the gallery supports. NaN without a calibration."""
    if not calibration:
        return np.full(scores.shape, np.nan)
    known = np.array(calibration["rates"])
    rates = np.exp(np.interp(scores, calibration["scores"], np.log(known)))
    return np.asarray(np.where(scores >= calibration["scores"][-1], known[-1], rates))


def thresholds(calibration: Mapping[str, Any] | None) -> dict[float, float]:
    """The score for each supported rate that is a power of ten."""
    pairs = zip(calibration["rates"], calibration["scores"], strict=True) if calibration else ()
    return {rate: score for rate, score in pairs if rate in (0.1, 0.01, 0.001, _LEAST_RATE)}
