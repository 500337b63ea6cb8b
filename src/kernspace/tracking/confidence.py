"""How likely a match is to show the object.

The coefficients were chosen by logistic regression on the benchmark's tuning clips.
"""

import math
from dataclasses import dataclass

# The threshold lies this far, and so many deviations more, below the usual quality.
_LEAST_DROP, _DEVIATIONS = 0.3, 3
_LOWEST_THRESHOLD, _HIGHEST_THRESHOLD = 0.05, 0.3
_MEAN_RATE, _DEVIATION_RATE = 0.4, 0.1  # per frame
_LOG_ODDS_PER_QUALITY = 9.0

CERTAIN = 4.0  # log odds
_INTERCEPT, _COEFFICIENTS = -3.2, (0.26, 5.2, 1.3, 7.0)


@dataclass(frozen=True)
class MatchHistory:
    """The running mean and mean deviation of the quality of the latest matches.

    A poor match is normal for an object that tumbles, but means a cover for one that was steady.
    """

    mean: float = 1.0
    deviation: float = 0.25

    @property
    def threshold(self) -> float:
        """The quality at which a match is as likely to be the object as not."""
        threshold = self.mean - _LEAST_DROP - _DEVIATIONS * self.deviation
        return min(max(threshold, _LOWEST_THRESHOLD), _HIGHEST_THRESHOLD)

    def log_odds(self, quality: float) -> float:
        """That a match of this quality shows the same thing as the matches before it."""
        return _LOG_ODDS_PER_QUALITY * (quality - self.threshold)

    def learn(self, quality: float) -> "MatchHistory":
        change = quality - self.mean
        deviation = self.deviation + _DEVIATION_RATE * (abs(change) - self.deviation)
        return MatchHistory(self.mean + _MEAN_RATE * change, deviation)


def confidence(log_odds: float, gap: float, older_quality: float, older_colour: float) -> float:
    """The probability that the box is on the object.

    A model that has drifted matches the wrong thing well, so a match's `log_odds` are not enough.
    But what it follows then seldom stands out: the `gap` between its score and those of its
    surroundings is small. Nor does an older model find a good match or its colours there.
    """
    evidence = min(log_odds, CERTAIN), gap, min(older_quality, 1), older_colour
    total = _INTERCEPT + sum(a * x for a, x in zip(_COEFFICIENTS, evidence, strict=True))
    return (1 + math.tanh(total / 2)) / 2
