# A daemon for the n8n workflow beside this file: see docs/n8n.md.
#
#   (umask 077; openssl rand -hex 32 >n8n.token; echo "$API_SECRET" >api.secret)
#   warmbox serve --config warmbox.yaml
#
# The template is the policy that the workflow's two checks ask about.

credentials:
  api: {hosts: [api.example.com], secret_file: api.secret, env: API_TOKEN}

templates:
  default:
    credentials: [api]
    egress:
      allow:
        - {host: api.example.com, methods: [GET], paths: [/v1/]}
    idle: {suspend: 10s, hibernate: 30s} # only then does a session leave max_sessions
    limits: {command: 5m, lifetime: 1d, output: 64KiB} # the output goes to a model

# n8n holds this tenant's token, not the admin's.
tenants:
  n8n: {token_file: n8n.token, templates: [default], max_sessions: 20}
