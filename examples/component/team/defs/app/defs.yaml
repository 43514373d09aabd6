type: subsched_dagster.SubschedComponent
attributes:
  settings: "{{ context.project_root }}/app/subsched.yaml"
