# A web server that is already listening when a session begins. It serves the workspace.
#
#   warmbox serve --config deploy/web-server.yaml
#   id=$(warmbox create -t web)
#   warmbox exec $id -- sh -c 'echo hello >index.html; wget -qO- 127.0.0.1:8000'

templates:
  web:
    image: busybox:1.37
    # It writes nothing to the volume, so a restore lays the files under it and need not restart it.
    start: httpd -f -p 127.0.0.1:8000 -h /workspace
    ready: nc -z 127.0.0.1 8000
    pool: {min: 4}
    limits: {cpu: 0.5, memory: 128MiB, disk: 256MiB}
