"""The state-space language model, and its training."""

from senone.lm.state_space.model import Outputs, StateSpaceModel
from senone.lm.state_space.training import StateSpace
