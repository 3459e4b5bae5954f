# The manual as a site. `python run.py docs` serves it, and `mkdocs build` writes it to build/site.
site_name: dechurn
site_description: Retrain a classifier so that few of its predictions change.
site_dir: build/site
dev_addr: 127.0.0.1:8000
use_directory_urls: false  # so that the built pages also open from a folder
strict: true
watch: [CHANGELOG.md]

validation:  # under `strict`, each warning fails the build
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# The site makes no outside request. Web fonts, `repo_url` and the theme's `offline` plugin would each make one.
theme:
  name: material
  font: false
  icon:
    logo: material/anchor
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight
  palette:
    - media: "(prefers-color-scheme)"
      toggle: {icon: material/brightness-auto, name: Switch to light mode}
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/brightness-7, name: Switch to dark mode}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/brightness-4, name: Follow the system's mode}
extra:
  generator: false
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

hooks: [scripts/site_changelog.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [scripts/site_docstrings.py]
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false  # a docstring may describe what **keywords takes, or a pydantic field
            docstring_section_style: list
            heading_level: 3
            members: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - The idea: idea.md
      - Install: installing.md
      - Tutorial: tutorial.md
      - Validation tutorial: tutorial-validation.md
  - Guides:
      - Compare two models: compare.md
      - Adopt a model: adopt.md
      - Choose a learner: learners.md
      - Cut-offs and probabilities: probabilities.md
      - Backtest: backtest.md
      - Retrain every month: loop.md
      - Read a report: reports.md
      - Change the features: features.md
      - Set guardrails: guardrails.md
      - Decide with few labels: few-labels.md
      - See who is affected: impact.md
      - Have a version approved: validation.md
      - Export and give reasons: export.md
      - Serve a model: serving.md
      - Run on a schedule: schedule.md
      - Use MLflow's and Prefect's UIs: uis.md
      - Look after the registry: registry.md
      - Answer an audit: audit.md
      - Use your team's servers: team-servers.md
      - Train on large tables: large-tables.md
      - Work in Python: python.md
  - How it works:
      - When a version is promoted: gates.md
      - Late labels and broken data: data-checks.md
      - Inside a retrain: retrains.md
      - The method: method.md
      - Benchmarks: benchmarks.md
      - Architecture: architecture.md
  - Reference:
      - Commands and settings: cli.md
      - Python reference: python-reference.md
      - Input files: files.md
      - Output and stored formats: formats.md
      - Glossary: glossary.md
      - Changelog: changelog.md
