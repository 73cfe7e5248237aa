site_name: driftsieve
site_description: Keep a classifier up to date from a drifting stream with noisy labels

theme:
  name: material
  font: false  # web fonts would be loaded from another host
  palette:
    primary: blue grey
  features: [navigation.sections, navigation.footer, content.code.copy]

extra_css: [style.css]
hooks: [docs/flags.py]
exclude_docs: "*.py*"

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Home: index.md
  - Tutorials:
      - Tables: tutorials/tables.md
      - Images: tutorials/images.md
      - Text: tutorials/text.md
      - A review: tutorials/review.md
  - Guides:
      - Installing: guides/install.md
      - guides/better.md
      - A daily pipeline: guides/daily.md
      - The history: guides/history.md
      - guides/checking.md
      - guides/late-labels.md
      - guides/decisions.md
      - guides/monitoring.md
      - guides/review.md
      - Choosing a method: guides/methods.md
      - guides/serving.md
      - guides/export.md
      - MLflow: guides/mlflow.md
      - guides/experiments.md
  - Explanation:
      - explanation/alternatives.md
      - explanation/sieve.md
      - explanation/cnldd.md
      - explanation/aer.md
      - Architecture: explanation/architecture.md
  - Reference:
      - reference/glossary.md
      - reference/commands.md
      - reference/flags.md
      - reference/python.md
      - reference/api.md
      - reference/files.md
      - reference/model-format.md
      - reference/limits.md
  - Results:
      - Tables: results/tables.md
      - Incumbents and thresholds: results/adoption.md
      - Awkward shapes: results/shapes.md
      - What each part of sieve adds: results/ablation.md
      - Real kinds of mistake: results/mistakes.md
      - Audits and drift: results/monitoring.md
      - Reviews: results/reviews.md
      - Checks and explanations: results/operation.md
      - The history: results/history.md
      - Speed: results/speed.md
      - Serving: results/serving.md
      - The CNLDD paper: results/drift.md
      - The AER paper: results/tasks.md
