
# Added by `memsync setup-cluster`: every machine writes to Dagster's storage.
storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL
