"""The steps of reconstruction, each a function from columns to columns over a whole batch."""
