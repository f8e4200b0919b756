# Python for data work. The packages are installed once, and sandboxes have no network.
#
#   warmbox serve --config deploy/python-data.yaml
#   warmbox pools      # shows how far the pull and the setup are
#   warmbox run -t python-data -- python -c 'import pandas; print(pandas.__version__)'
#
# To use Docker, and `native` while that is down, add `providers: {docker: {}, native: {}}` here
# and `providers: [docker, native]` to the template.

templates:
  python-data:
    image: python:3.12-slim
    setup:
      - pip install --no-cache-dir --root-user-action=ignore numpy pandas pyarrow matplotlib scikit-learn
      # The root is read-only afterwards, so Python could not keep what it compiles.
      - python -m compileall -q -j0 /usr/local/lib/python3.12 >/dev/null || true
    setup_egress: ["*"] # narrow it to your package index; a denial names each host that is missing
    env:
      MPLBACKEND: Agg
      OMP_NUM_THREADS: 2 # libraries count the host's cores, not the cap
      OPENBLAS_NUM_THREADS: 2
    pool: {min: 4}
    limits: {cpu: 2, memory: 4GiB, disk: 4GiB}
    checkpoint:
      exclude: [/home/user/.cache, __pycache__]
