apiVersion: batch/v1
kind: Job
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: tpagent
          image: tpagent
          # CUDA ignores a missing agent, so a failed copy need not stop the pod.
          command: [sh, -c, "cp /usr/lib/libtpagent.so /tpagent/lib/ || true"]
          volumeMounts:
            - {name: tpagent-lib, mountPath: /tpagent/lib}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 32Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: profiled
          # The rank is RANK where a launcher sets it, else an Indexed Job's JOB_COMPLETION_INDEX.
          env:
            - name: TPAGENT_POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: TPAGENT_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # These two are empty outside a Job.
            - name: TPAGENT_JOB
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}}
            - name: TPAGENT_RUN
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}}
            # A patch replaces a variable of the same name, so the labels and the mode have names of their own.
            - {name: TPAGENT_DEFAULT_LABELS, value: "pod=$(TPAGENT_POD),namespace=$(TPAGENT_NAMESPACE)"}
            - {name: TPAGENT_DEFAULT_BUDGET, value: 0.5%}
            - {name: CUDA_INJECTION64_PATH, value: /tpagent/lib/libtpagent.so}
            - {name: TPAGENT_DIR, value: /tpagent/trace}
            # The node's metrics reader is another user, in the folder's group.
            - {name: TPAGENT_UMASK, value: "007"}
          volumeMounts:
            - {name: tpagent-lib, mountPath: /tpagent/lib, readOnly: true}
            # A pod sees only its own folder.
            - {name: tpagent-traces, mountPath: /tpagent/trace, subPathExpr: $(TPAGENT_NAMESPACE)_$(TPAGENT_POD)}
      volumes:
        - {name: tpagent-lib, emptyDir: {}}
        - {name: tpagent-traces, hostPath: {path: /var/lib/tpagent, type: DirectoryOrCreate}}
