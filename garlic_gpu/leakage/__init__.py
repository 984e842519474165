"""Energy that leaks from a thin ECAL, estimated from each shower's layer profile."""
