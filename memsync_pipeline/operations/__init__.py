"""Running the pipeline unattended: monitoring, retention, erasure, verification and backups."""
