# The site's settings. nbs/_quarto.yml points here, and paths are relative to nbs/.
website:
  title: cycle_repr
  page-navigation: true
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Guides
        contents: guides/*.ipynb
      - section: Data
        contents: library/data/*.ipynb
      - section: Diffusion
        contents: library/diffusion/*.ipynb
      - section: Cycle conditioning
        contents: library/cycle/*.ipynb
      - section: CoDi
        contents: library/codi/*.ipynb
      - section: Training
        contents: library/training/*.ipynb
      - section: Baselines
        contents: library/baselines/*.ipynb
      - section: Evaluation
        contents: library/evaluation/*.ipynb
      - section: Studies
        contents: library/studies/*.ipynb
      - section: Reproduction
        contents: reproduce/*.ipynb
      - section: Command line
        contents: library/cli/*.ipynb
      - section: Errors and outputs
        contents: library/*.ipynb

format:
  html:
    theme: [cosmo, site.scss]
    toc: true
    code-overflow: wrap
    grid:
      body-width: 1000px  # lines of code are up to 120 characters long
    html-math-method: mathml  # needs no network
