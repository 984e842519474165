"""Truth matching, figures of merit and the performance report."""

from garlic_gpu.evaluation.job import evaluate
from garlic_gpu.evaluation.results import Evaluation

__all__ = ["Evaluation", "evaluate"]
