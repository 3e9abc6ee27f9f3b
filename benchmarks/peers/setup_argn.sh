#!/bin/sh
# Make a virtual environment at DIR for argn.py, apart from the project's.
set -eu

dir=${1:?usage: setup_argn.sh DIR}
"${PYTHON:-python3}" -m venv "$dir"
add() { "$dir/bin/python" -m pip install --quiet --no-compile "$@"; }

add torch==2.13.0
# They also declare torchaudio, torchvision and triton, which TabularARGN does not import. pip reports them as missing.
add --no-deps mostlyai-engine==2.7.3 xgrammar==0.2.9 apache-tvm-ffi==0.1.16
add torch==2.13.0 accelerate==1.16.0 datasets==5.2.0 joblib==1.6.0 json-repair==0.64.10 numpy==2.4.6 opacus==1.6.0 \
    pandas==2.3.3 peft==0.22.0 psutil==5.9.8 pyarrow==27.0.0 pydantic==2.14.4 scikit-learn==1.9.1 transformers==5.27.1
