site_name: ruletree
site_description: Rules that people can read, check and defend
strict: true
theme:
  name: readthedocs
  highlightjs: false # It would be fetched from another host.
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            merge_init_into_class: true
            separate_signature: true
            docstring_section_style: list
            filters: ["!^_"]
nav:
  - index.md
  - Tutorials:
      - first-model.md
      - lending.md
      - follow-up.md
      - numbers.md
  - How-to:
      - rules.md
      - scorecards.md
      - trees.md
      - neighbours.md
      - writing-rules.md
      - proofs.md
      - reports.md
      - validation.md
      - audits.md
      - alternatives.md
      - notices.md
      - boosters.md
      - other-models.md
      - exports.md
      - reading-files.md
      - dictionary.md
  - Reference:
      - command-line.md
      - reference.md
      - methods.md
      - audit-methods.md
      - coverage.md
      - formats.md
      - limits.md
      - coming-from.md
      - benchmarks.md
  - architecture.md
