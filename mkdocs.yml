site_name: squadxl
site_dir: build/site
theme:
  name: material
  font: false  # so that no page asks another host for anything
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight, toc.integrate]
extra_css: [site.css]
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_toc_entry: false
            show_source: false
            members_order: source
            filters: ["!^_"]
            merge_init_into_class: true
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to guides: [documents.md, few-shot.md, pretrained.md, answering.md, sweeps.md, reports.md, extending.md, gpus.md]
  - Reference: [commands.md, configuration.md, data.md, models.md, augmentation.md, training.md, runs.md, api.md, development.md]
  - Results: [results.md, study.md, speed.md]
