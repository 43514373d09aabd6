# docs/kubernetes.md has the steps.

# subsched's own image, as `subsched isolation setup --push-to REGISTRY` prints it.
image: ""
# The names of Secrets for a private registry. Every pod gets them.
imagePullSecrets: []

# The Secret with SUBSCHED_DATABASE_URL, the forge's token, and any other variable that the daemon needs.
secret: subsched

# Each is cloned once, to /srv/subsched/repositories/NAME.
repositories: {}
#  app:
#    url: https://github.com/acme/app.git
#    token: GH_TOKEN  # the Secret's key to clone with; a public repository needs none
#    settings: ""     # its subsched.yaml, from --set-file; leave it out to use the one that is committed

# Who the commits are by.
git:
  name: ""
  email: ""

# The ReadWriteMany volume. `user` must be able to write to its root, and its file locks must hold across nodes.
volume:
  existingClaim: ""
  storageClassName: null
  size: 100Gi
user: 65532

# The address at which browsers reach the UI, through your ingress or proxy.
url: http://localhost:3000
# The time zone of a schedule that names none.
timeZone: UTC

# The daemon's pod, and each run's. A sandbox's limits and nodes are in each repository's settings.
daemon:
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []
worker:
  resources:
    requests: {cpu: 100m, memory: 384Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
