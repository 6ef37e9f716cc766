# The component ../agent, with a window of a few steps every ten minutes in place of its budget.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components: [../agent]
patches:
  - target: &workloads
      kind: Job|Deployment|StatefulSet
      labelSelector: tpagent!=off
    patch: |
      - {op: copy, from: /spec/template/spec/containers/0/name, path: /spec/originalName}
      - {op: replace, path: /spec/template/spec/containers/0/name, value: profiled}
  - target: *workloads
    path: every.yaml
  - target: *workloads
    patch: |
      - {op: move, from: /spec/originalName, path: /spec/template/spec/containers/0/name}
