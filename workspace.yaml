load_from:
  - python_module:
      module_name: subsched_dagster.definitions
      attribute: pipeline
      location_name: pipeline
