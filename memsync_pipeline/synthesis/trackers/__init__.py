"""What the tenant's standing questions find."""
