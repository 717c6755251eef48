"""Topic adaptation of n-gram models, by a self-organising map of the documents."""

from senone.lm.topics.model import Region, TopicModel, Topics
