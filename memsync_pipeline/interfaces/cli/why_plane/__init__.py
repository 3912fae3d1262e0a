"""Commands for single records, their reasons and archives."""
