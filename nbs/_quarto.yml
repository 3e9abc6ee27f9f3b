# nbdev looks for this file. The settings are in the _quarto.yml at the top of the project.
project:
  type: website
  output-dir: _docs

metadata-files: [../_quarto.yml]
