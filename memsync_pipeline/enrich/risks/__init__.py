"""What follows from comparing memories: which raise one problem, and which replace or resolve an earlier one."""
