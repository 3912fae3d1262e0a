"""One refresh, shared among workers on several machines."""
