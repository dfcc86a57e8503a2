site_name: tert-zoo
site_description: Unitree A1 terrain environments for Gymnasium, and a zoo of pretrained policies
strict: true
hooks: [scripts/docs_hooks.py]
watch: [README.md, CHANGELOG.md, examples, tert_gym, tert_zoo]
exclude_docs: |
  *.json
  *.safetensors

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false # it would come from a CDN

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_if_no_docstring: true
            merge_init_into_class: true
            separate_signature: true
            heading_level: 3
            docstring_options: { warn_missing_types: false }

nav:
  - Home: index.md
  - Use:
      - zoo.md
      - policies.md
      - watching.md
      - comparing.md
      - deploy.md
      - environments.md
      - examples.md
  - Share:
      - hub.md
      - interop.md
      - export.md
  - Train:
      - own-experiment.md
      - training.md
      - backends.md
      - engine.md
      - imitation.md
      - rolldrop.md
      - comparison.md
  - Reference:
      - api.md
      - results.md
      - speed.md
      - decisions.md
      - releasing.md
      - changelog.md
