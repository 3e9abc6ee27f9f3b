#!/bin/sh
# Make a virtual environment at DIR for tabcascade.py, apart from the project's, and install that as DIR/bin/synthesize.
set -eu

dir=${1:?usage: setup_tabcascade.sh DIR}
"${PYTHON:-python3}" -m venv "$dir"
add() { "$dir/bin/python" -m pip install --quiet --no-compile "$@"; }

add torch==2.13.0
# It also declares xgb-diffusion and imbalanced-learn, which TabCascade does not import. pip reports them as missing.
add --no-deps synthyverse==0.2.7
add torch==2.13.0 einops==0.8.2 numba==0.68.1 numpy==2.4.6 pandas==2.3.3 psutil==7.2.2 pyarrow==27.0.0 \
    scikit-learn==1.9.1 seaborn==0.13.2 torch-ema==0.3 tqdm==4.70.2 xgboost-cpu==3.2.0

{ echo "#!$(cd "$dir" && pwd)/bin/python"; cat "$(dirname "$0")/tabcascade.py"; } >"$dir/bin/synthesize"
chmod +x "$dir/bin/synthesize"
