"""Transforms of features and of Gaussians, estimated from features and posteriors."""

from senone.transforms.fmllr import FmllrStatistics, estimate_fmllr, model_frame
from senone.transforms.hlda import hlda
from senone.transforms.ica import ica
from senone.transforms.map import map_adapt
from senone.transforms.mllr import mllr
from senone.transforms.mllt import mllt
from senone.transforms.projections import lda, pca
from senone.transforms.regression_tree import RegressionTree
from senone.transforms.speakers import adapt_speakers, apply_speaker_transforms
from senone.transforms.transform import Transform
