"""Arguments, progress and messages. No physics, and no heavy import before a command runs."""
