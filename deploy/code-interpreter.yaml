# For `runCode` of @e2b/code-interpreter: a Python kernel that has imported pandas and matplotlib
# before its session begins. See docs/code-interpreter.md.
#
#   apt-get install --no-install-recommends python3-ipykernel python3-pandas python3-matplotlib
#   warmbox serve --config deploy/code-interpreter.yaml

templates:
  code-interpreter-v1:
    read: [code-interpreter] # the folder beside this file
    # A sandbox has that folder at the host's path, which its mounts tell.
    start: exec sh "$(findmnt -nlo TARGET | grep -m1 '/code-interpreter$')/start"
    ready: ": </dev/tcp/127.0.0.1/49999" # it listens once the kernel is warm
    env:
      MPLCONFIGDIR: /run/matplotlib # so commands share the kernel's font cache
      OMP_NUM_THREADS: 2 # libraries count the host's cores, not the cap
      OPENBLAS_NUM_THREADS: 2
    pool: {min: 2, max: 8}
    limits: {cpu: 2, memory: 1GiB}
    idle: {hibernate: 1h} # variables survive a suspension, and only files a hibernation
    checkpoint:
      exclude: [/home/user/.cache, __pycache__]
