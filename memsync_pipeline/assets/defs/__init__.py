"""Every asset, check, job, sensor and schedule. `build_definitions` loads each module here."""
