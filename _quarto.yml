# The site's settings. nbs/_quarto.yml points here, and paths are relative to nbs/.
website:
  title: cycle_repr
  page-navigation: true
  page-footer: An independent implementation of two papers. Not for clinical decisions.
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    # A pattern must cover a whole folder. For part of one, Quarto would add a level with the folder's name.
    contents:
      - section: Start here
        expanded: true
        contents:
          - text: Front page
            href: index.ipynb
          - method.ipynb
      - section: Cycle conditioning
        expanded: true
        contents:
          - auto: cycle/*.ipynb
      - section: CoDi
        expanded: true
        contents:
          - auto: codi/*.ipynb
      - section: Our additions
        contents: additions/*.ipynb
      - section: A primer on diffusion
        contents: diffusion/*.ipynb
      - section: The papers' tables
        contents:
          - reproduce/verdicts.ipynb
          - section: Cycle conditioning
            contents:
              - reproduce/10_representations.ipynb
              - reproduce/11_augmentation.ipynb
              - reproduce/12_similarity.ipynb
              - reproduce/13_ablation.ipynb
              - reproduce/22_epochs.ipynb
              - reproduce/14_autoencoders.ipynb
              - reproduce/15_guidance.ipynb
              - reproduce/16_labels.ipynb
              - reproduce/17_transfer.ipynb
              - reproduce/18_transformation.ipynb
              - reproduce/19_spelling.ipynb
              - reproduce/20_cost.ipynb
              - reproduce/21_cohort_rule.ipynb
          - section: CoDi
            contents:
              - reproduce/33_codi_quality.ipynb
              - reproduce/34_codi_choices.ipynb
              - reproduce/30_codi_benchmark.ipynb
              - reproduce/32_codi_ablation.ipynb
          - section: Our benchmarks
            contents:
              - reproduce/01_benchmark.ipynb
              - reproduce/02_speed.ipynb
              - reproduce/03_rivals.ipynb
              - reproduce/05_risks.ipynb
              - reproduce/06_histories.ipynb
      - section: Guides
        contents: guides/*.ipynb
      - section: Reference
        contents:
          - reference/01_interface.ipynb
          - auto: reference/api/*.md
          - reference/02_notation.ipynb
          - reference/03_map.ipynb
          - reference/04_departures.ipynb
          - reference/05_credits.ipynb
      - section: Internals
        contents:
          - section: Errors and arguments
            contents: library/*.ipynb
          - section: Files
            contents: library/io/*.ipynb
          - section: Events and cohorts
            contents: library/events/*.ipynb
          - section: Tables
            contents: library/tables/*.ipynb
          - section: Simulated and public data
            contents: library/datasets/*.ipynb
          - section: Histories as tensors
            contents: library/sequences/*.ipynb
          - section: Training
            contents: library/training/*.ipynb
          - section: The encoder
            contents: library/encoder/*.ipynb
          - section: The risk model
            contents: library/risk/*.ipynb
          - section: The table synthesizer
            contents: library/synthesizer/*.ipynb
          - section: The history generator
            contents: library/generation/*.ipynb
          - section: Baselines and rivals
            contents: library/baselines/*.ipynb
          - section: Scores and reports
            contents: library/evaluation/*.ipynb
          - section: Running studies
            contents: library/studies/*.ipynb
          - section: Command line
            contents: library/cli/*.ipynb

filters: [site.lua]

format:
  html:
    theme: [cosmo, site.scss]
    css: fonts/maths.css
    toc: true
    lightbox: true  # a figure enlarges on a tap
    code-overflow: wrap
    grid:
      sidebar-width: 230px
      margin-width: 170px
      gutter-width: 1rem
      body-width: 1000px  # lines of code are up to 120 characters long
    html-math-method: mathml  # needs no network
