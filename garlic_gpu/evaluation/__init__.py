"""Truth matching, figures of merit and the performance report."""
