#!/bin/sh
# Make a virtual environment at DIR for coles.py. It is apart from the project's, because pytorch-lifestream
# needs pandas below 3 and transformers below 5.
set -eu

dir=${1:?usage: setup_coles.sh DIR}
"${PYTHON:-python3}" -m venv "$dir"
add() { "$dir/bin/python" -m pip install --quiet --no-compile "$@"; }

add torch==2.13.0
# It also declares spacy and dask, which CoLES does not import. pip reports them as missing.
add --no-deps pytorch-lifestream==0.7.0
add torch==2.13.0 duckdb==2.0.1 hydra-core==1.3.8 joblib==1.6.0 numpy==2.4.6 omegaconf==2.3.1 pandas==2.3.3 \
    pyarrow==27.0.0 pymonad==2.4.0 pytorch-lightning==2.6.6 scikit-learn==1.9.1 torchmetrics==1.9.0 \
    tqdm==4.70.2 transformers==4.57.6
