"""A slow, plain reading of section 5 of the GARLIC paper, with the decisions of docs/algorithm.md.

It takes one event at a time, compares everything with everything, and imports no stage, kernel or setting.
"""
