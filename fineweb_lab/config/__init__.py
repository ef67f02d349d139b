"""From YAML files and overrides to checked, frozen settings."""
