name: Test, and publish the site

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install torch without CUDA
        run: |
          python -m venv .venv
          .venv/bin/pip install --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch
      - run: make test
      - uses: quarto-dev/quarto-actions/setup@v2
      - run: make docs docs-check
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _docs

  oldest:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install torch without CUDA
        run: |
          python -m venv .tools/oldest
          .tools/oldest/bin/pip install --index-url https://download.pytorch.org/whl/cpu 'torch==2.11.*'
      - run: make test-oldest

  # Needs the repository's Pages source set to "GitHub Actions".
  publish:
    if: github.event_name == 'push'
    needs: [test, oldest]
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    concurrency: pages
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
