# A coding agent that clones and pushes private repositories as the end user.
#
#   warmbox serve --config deploy/coding-agent.yaml
#
# Your backend passes the user's token with each session. The daemon sets it on requests to the
# hosts below, and it never enters the sandbox.
#
#   token=$(cat /var/lib/warmbox/token)
#   curl 127.0.0.1:7070/v1/sessions -H "Authorization: Bearer $token" --data @- <<JSON
#   {"template": "coding-agent",
#    "secrets": {"git": "$USER_TOKEN", "forge": "$USER_TOKEN"},
#    "env": {"GIT_AUTHOR_NAME": "$USER_NAME", "GIT_AUTHOR_EMAIL": "$USER_EMAIL"}}
#   JSON
#
# Or from a shell that exports USER_TOKEN:
#
#   id=$(warmbox create -t coding-agent --secret git=env:USER_TOKEN --secret forge=env:USER_TOKEN)
#   warmbox exec $id -- git clone https://github.com/OWNER/REPOSITORY.git
#
# The agent can do all that the token can, so issue one for a single repository, with a short life.
# PATCH the session's `secrets` to renew it.

credentials:
  # Neither has a secret_file, so each session brings its own.
  git: {hosts: [github.com], basic_user: x-access-token}
  # Tools such as gh will not start without GITHUB_TOKEN. It holds a placeholder.
  forge: {hosts: [api.github.com], env: GITHUB_TOKEN}

templates:
  coding-agent:
    credentials: [git, forge]
    egress:
      allow:
        - github.com
        - api.github.com
        # pip and npm fail until your mirrors stand here and in `env`. For the public registries,
        # remove PIP_INDEX_URL and npm_config_registry, and put here the hosts that a denial then
        # names. With these methods nothing can be published.
        - {host: python-mirror.example.com, methods: [GET, HEAD]}
        - {host: node-mirror.example.com, methods: [GET, HEAD]}
    env:
      GIT_AUTHOR_NAME: Coding agent
      GIT_AUTHOR_EMAIL: agent@example.com
      GIT_COMMITTER_NAME: Coding agent
      GIT_COMMITTER_EMAIL: agent@example.com
      GIT_TERMINAL_PROMPT: 0 # a refused token fails at once
      PIP_INDEX_URL: https://python-mirror.example.com/simple
      npm_config_registry: https://node-mirror.example.com
      npm_config_audit: false # it is a POST
    pool: {min: 2}
    limits: {cpu: 2, memory: 4GiB, disk: 8GiB, command: 30m, lifetime: 1d}
    checkpoint:
      # Only caches, which refill by themselves. node_modules and .venv are saved, so that a
      # session that wakes can go on without installing again.
      exclude: [/home/user/.cache, /home/user/.npm, __pycache__, .pytest_cache, .mypy_cache]
