"""Many files, each event exactly once: chunks, executors, resumable outputs and the coffea processor."""
