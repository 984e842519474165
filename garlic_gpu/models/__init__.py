"""Networks, their stored form and the shipped weights."""
