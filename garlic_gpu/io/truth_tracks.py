def with_truth_tracks(particles, detector, hits):  # type: ignore
    raise NotImplementedError
