"""ECAL descriptions and the geometry derived from them."""
