load_from:
  - python_module:
      module_name: subsched_dagster.definitions
      attribute: pipeline
      location_name: pipeline
  - python_module:
      module_name: subsched_dagster.definitions
      attribute: backlog
      location_name: backlog
