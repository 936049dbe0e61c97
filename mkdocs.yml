site_name: sweep
strict: true
use_directory_urls: false # The site then also works from a folder.
theme: { name: readthedocs, highlightjs: false }
hooks: [docs/hooks.py]
exclude_docs: "*.py"
validation: { anchors: warn, omitted_files: warn, unrecognized_links: warn }
markdown_extensions:
  - tables
  - toc: { slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/hooks.py]
            docstring_style: numpy
            docstring_options: { warnings: false }
            heading_level: 3
            show_root_heading: true
            show_source: false
            members_order: source
nav:
  - index.md
  - tutorial.md
  - How to:
      - sweeps.md
      - studies.md
      - published-studies.md
      - estimators.md
      - tables.md
      - clusters.md
      - buckets.md
      - gaussian.md
      - losses.md
      - rules.md
      - python.md
      - results.md
      - pictures.md
  - Look up:
      - conventions.md
      - penalties.md
      - validation.md
      - reading-tables.md
      - table-errors.md
      - cube.md
      - reference.md
      - performance.md
      - development.md
