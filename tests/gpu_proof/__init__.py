"""What can be shown about the CUDA path without a card, and the tests to run on one (`pytest -m gpu`)."""
