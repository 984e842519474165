"""The leakage paper's study, repeated on any set of layer tables."""
