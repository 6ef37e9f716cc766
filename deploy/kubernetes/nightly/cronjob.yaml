apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tpagent-nightly
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: tpagent-nightly
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A regression (3) or an inconclusive night (4) fails the Job. The script does its own reruns.
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
          initContainers:
            - name: tpagent
              image: tpagent
              command:
                - sh
                - -ec
                - |
                  mkdir -p /tpagent/bin /tpagent/lib
                  cp /usr/bin/tpagent /usr/bin/tpagent-nightly /tpagent/bin/
                  cp /usr/lib/libtpagent.so /tpagent/lib/
              volumeMounts:
                - {name: tpagent, mountPath: /tpagent}
              securityContext: &confined
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
          containers:
            - name: nightly
              # Your own image, with the workloads and bash.
              image: workloads
              command: [/tpagent/bin/tpagent-nightly, /config/workloads.conf, /results]
              volumeMounts:
                - {name: tpagent, mountPath: /tpagent, readOnly: true}
                - {name: config, mountPath: /config}
                - {name: results, mountPath: /results}
              resources:
                limits: {nvidia.com/gpu: 1}
              securityContext: *confined
          volumes:
            - {name: tpagent, emptyDir: {}}
            - {name: config, configMap: {name: tpagent-workloads}}
            - {name: results, persistentVolumeClaim: {claimName: tpagent-nightly}}
