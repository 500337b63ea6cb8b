site_name: kernspace
site_description: Kernel PCA and its uses, from a table or an endless stream, in fixed memory.
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
use_directory_urls: false
extra_css: [manual.css]
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            inherited_members: true
            merge_init_into_class: true
            filters: ["!^_"]
nav:
  - index.md
  - idea.md
  - Guides:
      - kernel-pca.md
      - streams.md
      - monitoring.md
      - classification.md
      - regression.md
      - recognition.md
      - denoising.md
      - tracking.md
      - scale.md
      - from-scikit-learn.md
  - Reference:
      - api.md
      - commands.md
      - tables.md
      - model-files.md
      - model-tags.md
      - papers.md
      - maths.md
      - architecture.md
      - benchmarks.md
