apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [job.yaml]
components: [../agent]
images:
  - {name: tpagent, newName: registry.example.com/tpagent, newTag: 0.1.0}
