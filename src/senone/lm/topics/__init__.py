"""Models that follow the topic, by a map of the documents."""

from senone.lm.topics.model import Region, TopicModel, Topics

__all__ = ["Region", "TopicModel", "Topics"]
