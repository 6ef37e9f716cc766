apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [cronjob.yaml]
configMapGenerator:
  - name: tpagent-workloads
    literals:
      - |-
        workloads.conf=train: python train.py
