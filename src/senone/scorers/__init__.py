"""A speaker's frames to senone log likelihoods: Gaussians, the hybrid, speaker adaptation."""

from senone.scorers.gaussians import GaussianScorer, ScorerModel
from senone.scorers.scorer import AcousticScorer, OnlineAdaptation, SpeakerScores, Supervision

__all__ = [
    "AcousticScorer",
    "GaussianScorer",
    "OnlineAdaptation",
    "ScorerModel",
    "SpeakerScores",
    "Supervision",
]
