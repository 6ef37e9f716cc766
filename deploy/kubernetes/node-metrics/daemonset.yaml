apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: tpagent-metrics
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tpagent-metrics}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tpagent-metrics}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      automountServiceAccountToken: false
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext: {runAsUser: 65532, runAsGroup: 65532}
      initContainers:
        # The kubelet makes the folder for root. Its owner may open it to pods without any capability.
        - name: open-folder
          image: tpagent
          command: [sh, -c, "chgrp 65532 /traces && chmod 2773 /traces"]
          volumeMounts:
            - {name: traces, mountPath: /traces}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: metrics
          image: tpagent
          command:
            - bash
            - -c
            - |
              trap exit TERM
              # A time that cannot be read must not pass for one that every trace has outlived.
              keep=`tpagent parse days -- "$KEEP_DAYS"` || { echo "KEEP_DAYS $keep" >&2; exit 2; }
              pause=`tpagent parse seconds -- "$INTERVAL"` || { echo "INTERVAL $pause" >&2; exit 2; }
              while true; do
                tpagent metrics /traces -o /metrics/tpagent.prom
                for pod in /traces/*/; do
                  [ -n "`find "$pod" -newermt "$keep seconds ago" -print -quit 2>/dev/null`" ] || rm -rf "$pod"
                done
                sleep "$pause" & wait
              done
          env:
            - {name: INTERVAL, value: "60"}
            # A pod's folder goes once nothing in it has changed for this long.
            - {name: KEEP_DAYS, value: "7"}
          volumeMounts:
            - {name: traces, mountPath: /traces}
            - {name: metrics, mountPath: /metrics}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext: &confined
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: node-exporter
          image: prom/node-exporter:v1.5.0
          args:
            - --web.listen-address=:9100
            - --web.disable-exporter-metrics
            - --collector.disable-defaults
            - --collector.textfile
            - --collector.textfile.directory=/metrics
          ports:
            - {name: metrics, containerPort: 9100}
          volumeMounts:
            - {name: metrics, mountPath: /metrics, readOnly: true}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext: *confined
      volumes:
        - {name: traces, hostPath: {path: /var/lib/tpagent, type: DirectoryOrCreate}}
        - {name: metrics, emptyDir: {}}
