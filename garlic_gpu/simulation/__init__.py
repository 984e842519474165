"""Geant4 showers and Pythia jets. Geant4 runs in worker processes, never in the caller's."""
