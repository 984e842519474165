"""Event displays, and self-contained HTML pages of figures and tables."""
