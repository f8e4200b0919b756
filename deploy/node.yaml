# Node.js, with git and TypeScript installed once.
#
#   warmbox serve --config deploy/node.yaml
#   warmbox pools      # shows how far the pull and the setup are
#   warmbox run -t node -- tsx -e 'const n: number = 6 * 7; console.log(n)'

templates:
  node:
    image: node:22-slim
    setup:
      - apt-get update && apt-get install -y --no-install-recommends ca-certificates git && rm -r /var/lib/apt/lists/*
      - npm install --global --cache /tmp/npm typescript tsx
    setup_egress: ["*"] # narrow it to your mirrors; a denial names each host that is missing
    # For `npm install` in a session, put your registry here. With these methods nothing can be
    # published. Unless it is npm's default, set npm_config_registry in `env` too.
    egress:
      allow:
        - {host: node-mirror.example.com, methods: [GET, HEAD]}
    env:
      npm_config_audit: false # it is a POST
      npm_config_update_notifier: false
    pool: {min: 4}
    limits: {cpu: 2, memory: 2GiB, disk: 4GiB}
    checkpoint:
      exclude: [/home/user/.npm, /home/user/.cache]
