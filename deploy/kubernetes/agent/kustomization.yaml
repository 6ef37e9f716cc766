# Adds the agent to the first container of every Job, Deployment and StatefulSet of the kustomization that lists
# this component, except those labelled tpagent=off.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  # A merge patch finds a container by its name, so the container goes by a known one while it is patched.
  - target: &workloads
      kind: Job|Deployment|StatefulSet
      labelSelector: tpagent!=off
    patch: |
      - {op: copy, from: /spec/template/spec/containers/0/name, path: /spec/originalName}
      - {op: replace, path: /spec/template/spec/containers/0/name, value: profiled}
  - target: *workloads
    path: agent.yaml
  - target: *workloads
    patch: |
      - {op: move, from: /spec/originalName, path: /spec/template/spec/containers/0/name}
