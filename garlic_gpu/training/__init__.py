"""Fitting the networks of both presets to events with truth."""
