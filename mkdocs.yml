site_name: similearn
use_directory_urls: false  # So that the site opens from a folder, with no server.
theme:
  name: readthedocs
  highlightjs: false  # The site fetches nothing.
  navigation_depth: 2
extra_css: [tables.css]
exclude_docs: |
  *.py
  *.tsv
  __pycache__/
hooks: [docs/reference.py]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            extensions: [docs/reference.py:FilledDocstrings]
            filters: ["!^_", "!^description$"]
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - choosing.md
  - Using a metric:
      - supervision.md
      - auto.md
      - learners.md
      - metrics.md
      - tasks.md
      - matching.md
      - guarantees.md
      - plots.md
      - scale.md
      - model-files.md
      - migration.md
  - The command:
      - command.md
      - input-files.md
  - The families:
      - methods.md
      - mahalanobis.md
      - similarities.md
      - online.md
      - high-dimensional.md
      - nonlinear.md
      - local.md
      - multitask.md
      - ranking.md
      - semisupervised.md
      - adaptation.md
      - histograms.md
      - sets.md
      - strings.md
      - trees.md
      - graphs.md
      - time-series.md
      - classifiers.md
  - benchmarks.md
  - architecture.md
