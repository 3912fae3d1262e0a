load_from:
  - python_module:
      module_name: memsync_pipeline.definitions
      location_name: memsync
