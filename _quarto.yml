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
          - section: Our additions
            contents:
              - library/encoder/00_default.ipynb
              - auto: library/encoder/inputs/*.ipynb
              - auto: library/encoder/heads/*.ipynb
      - section: CoDi
        expanded: true
        contents:
          - auto: codi/*.ipynb
          - library/synthesizer/00_default.ipynb
          - section: Mends to the published method
            contents:
              - library/synthesizer/01_scaling.ipynb
              - library/synthesizer/02_networks.ipynb
              - library/synthesizer/03_diffusions.ipynb
          - section: Our own table model
            contents:
              - library/synthesizer/08_numbers.ipynb
              - library/synthesizer/09_calendar.ipynb
              - library/synthesizer/10_dependencies.ipynb
              - library/synthesizer/12_mixtures.ipynb
              - library/synthesizer/13_causal.ipynb
              - library/synthesizer/21_drawing.ipynb
      - section: "Our extension: synthetic histories"
        contents:
          - library/generation/00_method.ipynb
          - library/generation/01_past.ipynb
          - library/generation/02_network.ipynb
          - library/generation/03_training.ipynb
          - library/generation/04_sampling.ipynb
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
          - section: Health data formats
            contents: library/events/formats/*.ipynb
          - section: Tables
            contents: library/tables/*.ipynb
          - section: Simulated and public data
            contents: library/datasets/*.ipynb
          - section: Histories as tensors
            contents: library/sequences/*.ipynb
          - section: Training
            contents: library/training/*.ipynb
          - section: The encoder
            contents:
              - library/encoder/00_settings.ipynb
              - library/encoder/14_objective.ipynb
              - library/encoder/17_model.ipynb
              - library/encoder/18_fitting.ipynb
              - library/encoder/19_estimator.ipynb
          - section: The risk model
            contents: library/risk/*.ipynb
          - section: The synthesizer
            contents:
              - library/synthesizer/04_settings.ipynb
              - library/synthesizer/05_values.ipynb
              - library/synthesizer/06_columns.ipynb
              - library/synthesizer/11_levels.ipynb
              - library/synthesizer/14_given.ipynb
              - library/synthesizer/15_formulas.ipynb
              - library/synthesizer/16_rules.ipynb
              - library/synthesizer/23_implied.ipynb
              - library/synthesizer/17_labels.ipynb
              - library/synthesizer/18_conditions.ipynb
              - library/synthesizer/19_coevolving.ipynb
              - library/synthesizer/22_cascade.ipynb
              - library/synthesizer/07_estimator.ipynb
          - section: The history generator
            contents:
              - library/generation/05_times.ipynb
              - library/generation/06_tokens.ipynb
              - library/generation/07_layout.ipynb
              - library/generation/08_people.ipynb
              - library/generation/09_estimator.ipynb
          - section: Baselines and rivals
            contents: library/baselines/*.ipynb
          - section: Reports
            contents: library/evaluation/*.ipynb
          - section: Scoring embeddings
            contents: library/evaluation/prediction/*.ipynb
          - section: Scoring synthetic tables
            contents: library/evaluation/synthetic/*.ipynb
          - section: Scoring synthetic histories
            contents: library/evaluation/histories/*.ipynb
          - section: Running studies
            contents: library/studies/*.ipynb
          - section: The studies' harness
            contents: library/studies/harness/*.ipynb
          - section: Studies of cycle conditioning
            contents: library/studies/cycle/*.ipynb
          - section: Studies of CoDi
            contents: library/studies/codi/*.ipynb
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
